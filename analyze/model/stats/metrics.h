// The metrics that a single instance can have, and their names.
#ifndef ANALYZE_MODEL_STATS_METRICS_H
#define ANALYZE_MODEL_STATS_METRICS_H

#include "analyze/replay/catalog.h"
#include "collector/format/metrics.h"

// A metric's id.
enum {
    STAT_TIME,
    STAT_ALLOCATIONS,
    STAT_ALLOCATED_BYTES,
    STAT_PERSISTENT_BYTES,
    STAT_MEASURED, // plus an enum span_metric
    STAT_CPU_TIME = STAT_MEASURED + SPAN_METRIC_CPU_TIME,
    STAT_PAGE_FAULTS = STAT_MEASURED + SPAN_METRIC_PAGE_FAULTS,
    STAT_CONTEXT_SWITCHES = STAT_MEASURED + SPAN_METRIC_CONTEXT_SWITCHES,
    STAT_CYCLES = STAT_MEASURED + SPAN_METRIC_CYCLES,
    STAT_INSTRUCTIONS = STAT_MEASURED + SPAN_METRIC_INSTRUCTIONS,
    STAT_CACHE_MISSES = STAT_MEASURED + SPAN_METRIC_CACHE_MISSES,
    STAT_BRANCH_MISSES = STAT_MEASURED + SPAN_METRIC_BRANCH_MISSES,
    STAT_USER_FAULTS = STAT_MEASURED + SPAN_METRIC_USER_FAULTS,
    STAT_IPC = STAT_MEASURED + SPAN_METRIC_COUNT,
    STAT_COUNTER, // plus the catalog's id of the counter's name
};

// Values are whole numbers, so instructions per cycle are kept in millionths.
enum { IPC_SCALE = 1000000 };

#define COUNTER_PREFIX "counter:"

enum stat_unit { STAT_UNIT_COUNT, STAT_UNIT_BYTES, STAT_UNIT_NANOSECONDS, STAT_UNIT_RATIO };

struct stat_info {
    const char *key;  // in JSON: "cpu_time_ns"
    const char *word; // to type and to show: "cpu-time"
    enum stat_unit unit;
};

// All counters share one, whose texts are empty.
const struct stat_info *stat_info(uint32_t metric);

static inline bool stat_is_of_heap(uint32_t metric) {
    return metric >= STAT_ALLOCATIONS && metric <= STAT_PERSISTENT_BYTES;
}

// Whether the lowest value is the worst.
static inline bool stat_is_better_high(uint32_t metric) {
    return metric == STAT_IPC;
}

// A kept value in the metric's unit.
static inline double stat_scaled(uint32_t metric, double value) {
    return metric == STAT_IPC ? value / IPC_SCALE : value;
}

// By key or word. Any other text names a counter, with or without COUNTER_PREFIX, and is added to
// the catalog's names.
uint32_t stat_named(struct catalog *catalog, const char *text);

// The caller frees these three.
char *stat_key(const struct catalog *catalog, uint32_t metric);
char *stat_word(const struct catalog *catalog, uint32_t metric);
// A name as JSON holds it. One that is not UTF-8 is escaped, to stay apart from others like it.
char *stat_saved_name(const char *name);

#endif
