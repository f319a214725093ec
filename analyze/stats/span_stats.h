// For each node of the span graph, the distribution of every metric over the node's instances. A
// sample is one instance's total, with all that is nested in it; in a recursion, the outermost's.
//
//   struct span_stats *stats = span_stats_create(&(struct stats_options){0});
//   struct listener listener = span_stats_listener(stats);
//   ... replay ...
//   const struct distribution *times = span_stats_find(stats, path, STAT_TIME);
#ifndef ANALYZE_STATS_SPAN_STATS_H
#define ANALYZE_STATS_SPAN_STATS_H

#include "analyze/replay/listener.h"
#include "analyze/stats/distribution.h"
#include "collector/format/metrics.h"

// A metric's id.
enum {
    STAT_TIME,
    STAT_ALLOCATIONS,
    STAT_ALLOCATED_BYTES,
    STAT_PERSISTENT_BYTES,
    STAT_MEASURED, // plus an enum span_metric
    STAT_IPC = STAT_MEASURED + SPAN_METRIC_COUNT,
    STAT_COUNTER, // plus the catalog's id of the counter's name
};

struct span_stats;
struct stats_options {
    size_t worst_count; // instances to keep for each node
};

struct span_stats *span_stats_create(const struct stats_options *options);
void span_stats_destroy(struct span_stats *stats);
struct listener span_stats_listener(struct span_stats *stats);

// After the replay. `path` is the catalog's. NULL if the node has no sample of the metric.
const struct distribution *span_stats_find(const struct span_stats *stats, uint32_t path,
                                           uint32_t metric);

#endif
