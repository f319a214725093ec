// The figures that stand for one metric of one node, and the rules that tell a change in them
// from noise. docs/reference/limits.md gives those in words.
#ifndef ANALYZE_MODEL_STATS_SUMMARY_H
#define ANALYZE_MODEL_STATS_SUMMARY_H

#include "analyze/model/costs/metrics.h"
#include "analyze/model/stats/distribution.h"

enum {
    DEFAULT_DRIFT_PERCENT = 50,
    STEADY_SAMPLES = 10, // with fewer, one preemption or a cold cache can be the median
};

// All that a comparison needs, in the metric's unit.
struct summary {
    double samples;
    double mean;
    double stddev;
    double min;
    double max;
    double median;
    double p90;
    double p99;
    double quantile_error; // as a share
    double noise_below; // how far from the median another run's could be, going by this run alone
    double noise_above;
};

struct noise_settings {
    double drift;         // how much slower one run may be than another, as a share
    double speed;         // the factor by which this one was, if the other spans tell; else 0
    double scatter;       // by how much they disagree on that, as a share
    bool is_heap_sampled; // heap metrics then differ by chance
};

struct summary summarize(const struct distribution *distribution, uint32_t metric);
// In the median.
bool change_stands_out(uint32_t metric, const struct summary *old, const struct summary *new,
                       const struct noise_settings *settings);
// For the metrics that the program alone decides.
bool mean_stands_out(uint32_t metric, const struct summary *old, const struct summary *new);

// The standard error of the median, as a share of it, for a metric that depends on the machine.
double median_error(const struct summary *summary);
// What one instance may differ by between two runs, however small its value.
double noise_floor(uint32_t metric, bool is_steady);

#endif
