// Lays the cost trees of two traces over each other. Nodes match by the names on their paths, and
// never by address or line, so a match survives rebuilds, moved code and address randomization.
#ifndef ANALYZE_MODEL_DIFF_TREE_DIFF_H
#define ANALYZE_MODEL_DIFF_TREE_DIFF_H

#include "analyze/model/costs/cost_tree.h"

enum diff_side { OLD_SIDE, NEW_SIDE, DIFF_SIDES };

// All zero for the side that lacks the node.
struct diff_costs {
    bool is_present;
    uint64_t count;
    uint64_t self[METRIC_COUNT];
    uint64_t total[METRIC_COUNT];
};

// It may stand for several nodes of a tree: the lines and the compiler's clones of one function,
// or the functions without names in a module that was rebuilt.
struct diff_node {
    uint32_t parent; // lower than its own id; NO_ID for ROOT_NODE
    enum label_kind kind;
    const char *name;
    struct diff_costs sides[DIFF_SIDES];
};

struct tree_diff {
    ARRAY(struct diff_node) nodes;
    uint32_t *places[DIFF_SIDES]; // by node of that side's tree: its node here
    struct string_table names;
};

// Both trees are top-down, and built with the same settings. The result borrows nothing.
void tree_diff_build(struct tree_diff *diff, const struct cost_tree *old_tree,
                     const struct cost_tree *new_tree);
// The same with one node for each name, directly below the root. As in the flat view, a total
// counts only what has no ancestor of the same name.
void tree_diff_build_flat(struct tree_diff *diff, const struct cost_tree *old_tree,
                          const struct cost_tree *new_tree);
void tree_diff_release(struct tree_diff *diff);

#endif
