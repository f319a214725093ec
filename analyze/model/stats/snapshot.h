// A snapshot that `stats --save` wrote, read back as a baseline. People edit these files, so only
// what a comparison cannot do without is required. docs/stats.md describes the format.
#ifndef ANALYZE_MODEL_STATS_SNAPSHOT_H
#define ANALYZE_MODEL_STATS_SNAPSHOT_H

#include "analyze/model/stats/summary.h"
#include "analyze/support/error.h"

#include <stdio.h>

#define SNAPSHOT_KIND "spantrace-stats"
enum { SNAPSHOT_ROOT = 0, MAX_SNAPSHOT_NODES = 2000000 };

struct saved_metric {
    uint32_t key;           // in `metric_keys`
    struct summary summary; // a missing mean or extreme is NaN
};

// A parent's id is lower than its children's.
struct saved_node {
    uint32_t parent;
    uint32_t name;  // in `names`
    bool is_listed; // otherwise it is only a part of longer paths
    uint32_t first_metric;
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
void snapshot_release(struct snapshot *snapshot);

// NO_ID if there is none, or if `parent` is.
uint32_t snapshot_child(const struct snapshot *snapshot, uint32_t parent, const char *name);
// The names from the outermost. The caller frees the array.
const char **snapshot_path(const struct snapshot *snapshot, uint32_t node, size_t *depth);

#endif
