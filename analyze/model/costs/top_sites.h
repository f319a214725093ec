// The lines of the user's own code that matter most to the heap.
#ifndef ANALYZE_MODEL_COSTS_TOP_SITES_H
#define ANALYZE_MODEL_COSTS_TOP_SITES_H

#include "analyze/model/costs/cost_table.h"
#include "analyze/model/naming/blame.h"

struct top_site {
    struct source_frame source;
    uint32_t stack; // one whose innermost frame holds `source`
    bool is_own;    // false for the runtime's own blocks
    struct costs costs;
};

struct top_sites {
    ARRAY(struct top_site) sites; // by bytes at the peak; free `sites.items`
    size_t line_count;            // how many lines there were to choose from
};

// All of them, in no order. `indexes_by_stack` may be NULL; else it gets each stack's site.
struct top_sites sum_by_line(struct analysis *analysis, struct blame *blame,
                             const struct cost_table *table, uint32_t *indexes_by_stack);

// Takes the leaders by bytes at the peak, allocations, live bytes and allocated bytes in turn, so
// that a line which stands out in one way alone is among the `limit`.
struct top_sites find_top_sites(struct analysis *analysis, struct blame *blame,
                                const struct cost_table *table, size_t limit);

#endif
