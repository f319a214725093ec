// Adds a replay up, by span path, by allocation site and by sampled stack. Every tree and flat view
// is built from this table; its size follows the distinct sites, not the events.
#ifndef ANALYZE_MODEL_COSTS_COST_TABLE_H
#define ANALYZE_MODEL_COSTS_COST_TABLE_H

#include "analyze/model/costs/costs.h"
#include "analyze/model/model.h"
#include "analyze/support/packed_array.h"

struct site_variances {
    double held; // serves the collecting
    double of_metric[METRIC_COUNT];
};

// The blocks from one stack in one span path. Its deallocations are those of its own blocks,
// wherever they were freed. There can be millions, so it has only the heap's metrics.
struct site_costs {
    uint32_t path;
    uint32_t stack;
    uint64_t held_bytes, peak_number;                   // these serve the collecting
    struct site_variances *variances;                   // NULL unless a block was sampled
    uint64_t values[METRIC_COUNT - METRIC_ALLOCATIONS]; // see SITE_VALUE
};

#define SITE_VALUE(site, metric) ((site)->values[(metric)-METRIC_ALLOCATIONS])

struct costs costs_of_site(const struct site_costs *site);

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
    struct {
        uint64_t time_ns, corrected_time_ns, latency_ns, span_count, net_bytes;
        uint64_t deallocations, freed_bytes; // made in the span
        double deallocations_variance, freed_variance;
    } self;
    ARRAY(struct span_counter) counters;
};

struct costs self_costs_of_path(const struct path_costs *path);

// All zero is an empty table.
struct cost_table {
    bool ignores_stacks;       // set it first to keep one site a path, with ROOT_STACK
    bool live_means_held;      // set it first to leave out of `live` the blocks of ended processes
    struct packed_array sites; // see table_site
    ARRAY(struct cpu_site) cpu_sites; // once finished, in order of path
    struct packed_array paths;        // see table_path; it may be shorter than the catalog's
    bool has_spans;
    bool has_tasks;

    struct pair_index site_ids; // the rest is private
    uint32_t *site_order;
    ARRAY(struct site_variances *) variances;
    bool has_sites_in_spans;
    struct id_map cpu_site_ids, counter_indexes;
    uint64_t held_bytes, peak_bytes, peak_number;
};

// Once the table is finished, in order of path.
struct site_costs table_site(const struct cost_table *table, size_t index);
struct path_costs table_path(const struct cost_table *table, uint32_t path);
// For a table that no replay fills. It borrows the site's variances.
void cost_table_add_site(struct cost_table *table, struct site_costs site);

struct model cost_table_model(struct cost_table *table);
void cost_table_release(struct cost_table *table);

#endif
