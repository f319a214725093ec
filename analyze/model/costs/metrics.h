// The registry of all that can be measured: each metric's names, its unit, and who can have it.
#ifndef ANALYZE_MODEL_COSTS_METRICS_H
#define ANALYZE_MODEL_COSTS_METRICS_H

#include "analyze/replay/catalog.h"
#include "analyze/support/spelling.h"
#include "collector/format/metrics.h"

enum metric {
    // Costs, which add up along a tree.
    METRIC_TIME,
    METRIC_CORRECTED_TIME,
    METRIC_LATENCY, // a node's total is its self, which covers the nodes below as far as it waited
    METRIC_SPANS,
    METRIC_CPU, // from samples, so a call stack has it too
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
    METRIC_COUNT, // of costs

    // What SPANTRACE_METRICS measures, in the order of enum span_metric.
    FIRST_MEASURED = METRIC_COUNT,
    METRIC_CPU_TIME = FIRST_MEASURED + SPAN_METRIC_CPU_TIME,
    METRIC_PAGE_FAULTS = FIRST_MEASURED + SPAN_METRIC_PAGE_FAULTS,
    METRIC_CONTEXT_SWITCHES = FIRST_MEASURED + SPAN_METRIC_CONTEXT_SWITCHES,
    METRIC_CYCLES = FIRST_MEASURED + SPAN_METRIC_CYCLES,
    METRIC_INSTRUCTIONS = FIRST_MEASURED + SPAN_METRIC_INSTRUCTIONS,
    METRIC_CACHE_MISSES = FIRST_MEASURED + SPAN_METRIC_CACHE_MISSES,
    METRIC_BRANCH_MISSES = FIRST_MEASURED + SPAN_METRIC_BRANCH_MISSES,
    METRIC_USER_FAULTS = FIRST_MEASURED + SPAN_METRIC_USER_FAULTS,
    METRIC_IPC = FIRST_MEASURED + SPAN_METRIC_COUNT,

    FIRST_COUNTER, // plus the catalog's id of the name: one of the program's counters
};

enum metric_unit { UNIT_COUNT, UNIT_BYTES, UNIT_NANOSECONDS, UNIT_RATIO };

struct metric_info {
    const char *key;    // in JSON: "allocated_bytes"
    const char *alias;  // to type: "bytes"
    const char *title;  // of a column: "allocated"
    const char *phrase; // in a sentence: "allocated bytes"
    enum metric_unit unit;
    bool needs_spans; // a call stack cannot have it
};

// The last stands for every counter, and has empty texts.
extern const struct metric_info metric_infos[FIRST_COUNTER + 1];

static inline const struct metric_info *metric_info(uint32_t metric) {
    return &metric_infos[metric < FIRST_COUNTER ? metric : FIRST_COUNTER];
}

// The costs, for help texts and messages.
#define METRIC_ALIASES                                                                             \
    "time, corrected, latency, cpu, spans, allocations, bytes, frees, freed, persistent, net, "    \
    "live, blocks, peak, temporary"
#define COUNTER_PREFIX "counter:"

enum {
    // A bit for each metric, counters apart, whose distribution over a span's instances is kept.
    DISTRIBUTED_METRICS = 1 << METRIC_TIME | 1 << METRIC_LATENCY | 1 << METRIC_ALLOCATIONS |
                          1 << METRIC_ALLOCATED_BYTES | 1 << METRIC_PERSISTENT_BYTES |
                          ((1 << FIRST_COUNTER) - (1 << FIRST_MEASURED)),
    IPC_SCALE = 1000000, // values are whole numbers, so instructions per cycle are in millionths
};

static inline bool metric_has_distribution(uint32_t metric) {
    return metric >= FIRST_COUNTER || DISTRIBUTED_METRICS >> metric & 1;
}

static inline bool metric_is_of_heap(uint32_t metric) {
    return metric >= METRIC_ALLOCATIONS && metric < METRIC_COUNT;
}

// Whether the lowest value is the worst.
static inline bool metric_is_better_high(uint32_t metric) {
    return metric == METRIC_IPC;
}

// A kept value in the metric's unit.
static inline double metric_scaled(uint32_t metric, double value) {
    return metric == METRIC_IPC ? value / IPC_SCALE : value;
}

// By key, alias, title or a common synonym, in which '-' and '_' are alike. NO_ID if it is none.
uint32_t metric_find(const char *name);
// The same among the costs.
bool metric_named(const char *name, enum metric *metric);
// For a name that is none of the first `count` metrics, nor "count".
struct suggestion metric_suggestion(const char *name, size_t count);
// In `stats`, every name that is not the key or alias of a metric with a distribution may be a
// counter's. NO_ID for such a name.
uint32_t metric_find_reserved(const char *name);
// The same, but such a name, with or without COUNTER_PREFIX, is added to the catalog as a counter.
uint32_t metric_or_counter(struct catalog *catalog, const char *name);

// Programs had counters called latency before there was such a metric.
static inline bool metric_yields_to_counter(uint32_t reserved) {
    return reserved == NO_ID || reserved == METRIC_LATENCY;
}

// As JSON has it, and as it is typed. The caller frees these three.
char *metric_key(const struct catalog *catalog, uint32_t metric);
char *metric_alias(const struct catalog *catalog, uint32_t metric);
// A name as a snapshot holds it. One that is not UTF-8 is escaped, to stay apart from its like.
char *saved_name(const char *name);

#endif
