// The old side of a comparison: what `stats --save` wrote, or the same taken from a trace. People
// edit these files, so only what a comparison cannot do without is required.
#ifndef ANALYZE_MODEL_STATS_SNAPSHOT_H
#define ANALYZE_MODEL_STATS_SNAPSHOT_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/model/stats/span_stats.h"
#include "analyze/model/stats/summary.h"
#include "analyze/support/error.h"

#include <stdio.h>

#define SNAPSHOT_KIND "spantrace-stats"
enum { SNAPSHOT_ROOT = 0, MAX_SNAPSHOT_NODES = 2000000 };

struct saved_metric {
    uint32_t key;           // in `metric_keys`
    struct summary summary; // a missing figure is NaN
};

// A parent's id is lower than its children's.
struct saved_node {
    uint32_t parent;
    uint32_t name;  // in `names`
    bool is_listed; // otherwise it is only a part of longer paths
    double samples;
    uint32_t first_metric; // they are in order of key
    uint32_t metric_count;
};

// All zero is empty.
struct snapshot {
    char *group; // these three may be NULL
    char *name;
    char *pool;
    bool is_complete;
    double sample_interval_bytes;
    struct string_table metric_keys;
    struct string_table names;
    ARRAY(struct saved_node) nodes;
    ARRAY(struct saved_metric) metrics;
    struct id_map children; // by (parent, name)
};

// Release the snapshot either way.
bool snapshot_read(struct snapshot *snapshot, FILE *in, const char *file_name, struct error *error);
// Of the spans in `tree`. A node's id is its path in the catalog.
void snapshot_take(struct snapshot *snapshot, const struct cost_tree *tree,
                   const struct span_stats *stats);
void snapshot_release(struct snapshot *snapshot);

// NO_ID if there is none, or if `parent` is.
uint32_t snapshot_child(const struct snapshot *snapshot, uint32_t parent, const char *name);
// NULL if the node has none of that key.
const struct summary *snapshot_summary(const struct snapshot *snapshot, uint32_t node,
                                       uint32_t key);
// Gives the node's name, and moves to its parent.
const char *snapshot_step(const void *snapshot, uint32_t *node);

#endif
