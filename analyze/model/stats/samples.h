// Turns a replay into samples: one for each task and each span that was begun, and in a recursion
// one for the outermost. Carried and inherited spans are parts of an instance, and give none.
#ifndef ANALYZE_MODEL_STATS_SAMPLES_H
#define ANALYZE_MODEL_STATS_SAMPLES_H

#include "analyze/model/costs/costs.h"
#include "analyze/model/model.h"

struct span_sample {
    const struct span_instance *span;
    uint32_t present;              // a bit for each metric below FIRST_COUNTER
    int64_t values[FIRST_COUNTER]; // of those, with all that is nested in the instance
    bool is_scaled;                // its perf events are estimates
    uint64_t reading_count;        // of the recorder's measurements, each of which adds...
    const uint64_t *reading_cost;  // ...this much, by enum span_metric

    const struct span_counter *counters; // its own and its repeats', one for each name
    size_t counter_count;
};

static inline bool sample_has(const struct span_sample *sample, uint32_t metric) {
    return sample->present >> metric & 1;
}

// What became of the metrics that were asked for, by enum span_metric.
struct measuring {
    uint32_t asked;                       // a bit for each that was counted or refused
    uint64_t refusals[SPAN_METRIC_COUNT]; // the last errno, or 0
    bool missed_turns;                    // the perf events were multiplexed
    uint64_t carried_ns; // what the spans that were carried to lack of their samples
    uint64_t carried_bytes;
};

// The sum of some measurements.
struct measured {
    uint64_t values[SPAN_METRIC_COUNT];
    uint64_t reading_count;
    uint64_t counted_ns; // the perf events had a turn in the measurement...
    uint64_t missed_ns;  // ...or had none
    uint32_t present;    // in any of them
    uint32_t lost;       // in any of them
    bool is_scaled;
};

// Set the first three, and leave the rest zero.
struct sampler {
    void (*on_sample)(void *context, const struct span_sample *sample);
    void *context;
    bool gives_latency;
    struct measuring measuring;
    ARRAY(struct sampled_thread) threads;
    ARRAY(struct open_sample) open; // by slot
    struct measured outliving;      // of the instances below the one that is ending
};

struct model sampler_model(struct sampler *sampler);
void sampler_release(struct sampler *sampler);

#endif
