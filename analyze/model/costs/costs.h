// What a span, a function or an allocation site cost: a value for each metric that adds up.
#ifndef ANALYZE_MODEL_COSTS_COSTS_H
#define ANALYZE_MODEL_COSTS_COSTS_H

#include "analyze/model/costs/metrics.h"
#include "analyze/replay/listener.h"

struct costs {
    uint64_t value[METRIC_COUNT];
    double variance[METRIC_COUNT]; // of an estimate from a sampled trace; else 0
};

void costs_add(struct costs *sum, const struct costs *part);
bool costs_are_zero(const struct costs *costs);
struct costs costs_of_span(const struct span_metrics *metrics);

// `sum` is all zero, or has the same name. It wraps around rather than overflow.
static inline void counter_add(struct span_counter *sum, const struct span_counter *part) {
    sum->name = part->name;
    sum->value = (int64_t)((uint64_t)sum->value + (uint64_t)part->value);
}

#endif
