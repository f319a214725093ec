// One row for each name in a top-down tree.
#ifndef ANALYZE_MODEL_COSTS_FLAT_H
#define ANALYZE_MODEL_COSTS_FLAT_H

#include "analyze/model/costs/focus.h"
#include "analyze/model/costs/sort_key.h"

struct flat_row {
    const struct label *label;
    uint64_t count;
    struct costs self;
    struct costs total; // of the nodes with no ancestor of the same name
    ARRAY(struct span_counter) counters;
};

struct flat {
    ARRAY(struct flat_row) rows; // sorted
    struct flat_row outside;     // what happened outside every span
    struct costs sum;            // of every self cost in the focus, whatever was searched for
    uint64_t count;              // of its span instances
};

// `search` may be NULL. Nodes more than `depth` levels below the focus get no row.
void flat_build(struct flat *flat, const struct cost_tree *tree, const struct focus *focus,
                const char *search, uint64_t depth, const struct sort_key *sort);
void flat_release(struct flat *flat);

#endif
