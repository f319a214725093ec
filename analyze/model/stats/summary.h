// The figures that stand for one metric of one node, and the rule that tells a change in its median
// from noise. docs/stats.md gives the rule in words.
#ifndef ANALYZE_MODEL_STATS_SUMMARY_H
#define ANALYZE_MODEL_STATS_SUMMARY_H

#include "analyze/model/costs/metrics.h"
#include "analyze/model/stats/distribution.h"

enum { DEFAULT_DRIFT_PERCENT = 50 };

// All that a comparison needs, in the metric's unit.
struct summary {
    double samples;
    double mean;
    double min;
    double max;
    double median;
    double noise_below; // how far from the median another run's could be, going by this run alone
    double noise_above;
};

struct noise_settings {
    double drift;         // how much slower one run may be than another, as a share
    bool is_heap_sampled; // heap metrics then differ by chance
};

struct summary summarize(const struct distribution *distribution, uint32_t metric);
bool change_stands_out(uint32_t metric, const struct summary *old, const struct summary *new,
                       const struct noise_settings *settings);

#endif
