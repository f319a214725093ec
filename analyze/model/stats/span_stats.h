// For each node of the span graph, the distribution of every metric over the node's instances.
// samples.h says what one sample is.
#ifndef ANALYZE_MODEL_STATS_SPAN_STATS_H
#define ANALYZE_MODEL_STATS_SPAN_STATS_H

#include "analyze/model/stats/distribution.h"
#include "analyze/model/stats/samples.h"
#include "analyze/support/health.h"

struct stats_options {
    size_t worst_count; // instances to keep for each node
    uint32_t worst_metric;
    bool keeps_latency; // without tasks it only repeats the time
};

// One metric of one node.
struct series {
    uint32_t metric;
    struct distribution distribution; // it may be empty
    uint64_t scaled_count;            // samples that are estimates, from multiplexed perf events
    double tracer_sum;                // of the distribution's sum, what the readings added
};

struct worst_instance {
    int64_t value;
    uint64_t start_ns;
    uint64_t end_ns;
    char *label; // or NULL
    uint32_t thread;
    bool is_unfinished;
};

struct node_stats {
    uint64_t sample_count;
    uint64_t unfinished_count;
    struct series *series; // the first `fixed_count` by metric, then the counters
    uint32_t fixed_count;
    uint32_t series_count;
    uint32_t series_capacity;
    uint32_t worst_count;
    struct worst_instance *worst; // worst first; the earliest to end on a tie
};

struct span_stats;

struct span_stats *span_stats_create(const struct stats_options *options);
void span_stats_destroy(struct span_stats *stats);
struct model span_stats_model(struct span_stats *stats);

// The rest comes after the replay. `path` is the catalog's.
// All zero for a node without samples. A counter has a 0 for each instance that left it alone.
const struct node_stats *span_stats_node(const struct span_stats *stats, uint32_t path);
// NULL if the node has no sample of the metric.
const struct distribution *span_stats_find(const struct span_stats *stats, uint32_t path,
                                           uint32_t metric);
const struct measuring *span_stats_measuring(const struct span_stats *stats);
void span_stats_warn_of_carrying(const struct span_stats *stats, struct health *health);

#endif
