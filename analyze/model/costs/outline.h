// The rows of a cost tree that a view shows: sorted, depth first, and cut to the limits.
#ifndef ANALYZE_MODEL_COSTS_OUTLINE_H
#define ANALYZE_MODEL_COSTS_OUTLINE_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/model/costs/pruner.h"

struct outline_limits {
    struct sort_key sort;
    uint64_t roots;      // how many of them
    uint64_t children;   // of each node
    uint64_t depth;      // levels below a root
    uint64_t rows;       // below each root, the greatest first
    uint64_t path_names; // building fails once the rows' depths add up to more
    bool hides_zeros;    // leave out nodes with none of the sort metric in or below them
    const bool *is_kept; // by node, or NULL for all
    // If `rows` are too few for a top-down tree, a chain of functions that each pass nearly all of
    // their cost on to the next becomes one row.
    bool folds_chains;
};

// A node, or with `node` NO_ID the siblings that were left out after those before it.
struct outline_row {
    uint32_t node;
    uint32_t depth;    // 0 for a root
    uint32_t left_out; // how many siblings; of a node, its children if none of them is shown
    uint32_t record;   // the sum of the siblings' totals, among the tree's records
    bool is_folded;    // callers between it and its parent's row are left out
};

struct outline {
    ARRAY(struct outline_row) rows;
    bool is_cut; // a limit left something out
    bool has_folded_rows;
};

// Limits that leave nothing out.
struct outline_limits outline_unlimited(struct sort_key sort);
// False only if `path_names` is exceeded. Release the outline either way.
bool outline_build(struct outline *outline, struct cost_tree *tree, const uint32_t *roots,
                   size_t root_count, const struct outline_limits *limits);
// The same, with the children of the tree's root as the roots.
bool outline_build_below_root(struct outline *outline, struct cost_tree *tree,
                              const struct outline_limits *limits);
// For an outline of limited rows: drops each row of left-out siblings that have less than `least`
// of the metric between them, and notes them in their parent's row.
void outline_drop_small_sums(struct outline *outline, const struct cost_tree *tree,
                             enum metric metric, uint64_t least);
void outline_release(struct outline *outline);

#endif
