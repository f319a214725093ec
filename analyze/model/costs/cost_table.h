// Adds a replay up, by span path, by allocation site and by sampled stack. Every tree and flat view
// is built from this table; its size follows the distinct sites, not the events.
#ifndef ANALYZE_MODEL_COSTS_COST_TABLE_H
#define ANALYZE_MODEL_COSTS_COST_TABLE_H

#include "analyze/model/costs/costs.h"
#include "analyze/model/model.h"

// The blocks from one stack in one span path. Its deallocations are those of its own blocks,
// wherever they were freed.
struct site_costs {
    uint32_t path;
    uint32_t stack;
    uint64_t held_bytes; // these three serve the collecting
    uint64_t peak_number;
    double held_variance;
    struct costs costs;
};

// The CPU samples with one stack in one span path.
struct cpu_site {
    uint32_t path;
    uint32_t stack;
    uint64_t sample_count;
    uint64_t cpu_ns;
};

// What only instances can tell. Allocations, and what became of them, are in the path's sites.
struct path_costs {
    bool is_used; // by the chosen processes and threads
    uint64_t count;
    uint64_t unfinished_count;
    uint64_t total_persistent_bytes;
    uint64_t outer_persistent_bytes; // a part of the total of each span above it too
    struct costs self; // times, spans, net bytes, and the deallocations made in the span
    ARRAY(struct span_counter) counters;
};

// All zero is an empty table.
struct cost_table {
    bool ignores_stacks;  // set it first to keep one site a path, with ROOT_STACK
    bool live_means_held; // set it first to leave out of `live` the blocks of ended processes
    ARRAY(struct site_costs) sites;   // once finished, in order of path
    ARRAY(struct cpu_site) cpu_sites; // likewise
    ARRAY(struct path_costs) paths;   // by path id; it may be shorter than the catalog's
    bool has_spans;
    bool has_tasks;

    ARRAY(uint32_t) latest_sites; // the rest is private
    struct id_map site_ids, cpu_site_ids, counter_indexes;
    uint64_t held_bytes, peak_bytes, peak_number;
};

struct model cost_table_model(struct cost_table *table);
void cost_table_release(struct cost_table *table);

#endif
