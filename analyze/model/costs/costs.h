// The metrics that a span, a function or an allocation site can have, and their names.
#ifndef ANALYZE_MODEL_COSTS_COSTS_H
#define ANALYZE_MODEL_COSTS_COSTS_H

#include "analyze/replay/listener.h"

enum metric {
    METRIC_TIME,
    METRIC_CORRECTED_TIME,
    METRIC_SPANS,
    METRIC_ALLOCATIONS,
    METRIC_ALLOCATED_BYTES,
    METRIC_DEALLOCATIONS,
    METRIC_FREED_BYTES,
    METRIC_PERSISTENT_BYTES,
    METRIC_NET_BYTES,
    METRIC_LIVE_BYTES, // the last that a single instance has
    METRIC_LIVE_BLOCKS,
    METRIC_PEAK_BYTES, // held when the whole heap was at its peak
    METRIC_TEMPORARY_ALLOCATIONS,
    METRIC_COUNT,
};

enum metric_unit { UNIT_COUNT, UNIT_BYTES, UNIT_NANOSECONDS };

struct metric_info {
    const char *key;    // in JSON: "allocated_bytes"
    const char *alias;  // to type: "bytes"
    const char *title;  // of a column: "allocated"
    const char *phrase; // in a sentence: "allocated bytes"
    enum metric_unit unit;
    bool needs_spans; // a call stack cannot have it
};

extern const struct metric_info metric_infos[METRIC_COUNT];

// For help texts and messages.
#define METRIC_ALIASES                                                                             \
    "time, corrected, spans, allocations, bytes, frees, freed, persistent, net, live, blocks, "    \
    "peak, temporary"

// By key, alias or title; '-' may stand for '_'.
bool metric_named(const char *name, enum metric *metric);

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
