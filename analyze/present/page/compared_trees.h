// Two traces' top-down trees, rebuilt with the nodes and names that `diff` matches them by. They
// are ordinary cost trees, so they can be turned over and pruned together.
#ifndef ANALYZE_PRESENT_PAGE_COMPARED_TREES_H
#define ANALYZE_PRESENT_PAGE_COMPARED_TREES_H

#include "analyze/model/diff/tree_diff.h"
#include "analyze/present/page/pruned_tree.h"

struct compared_trees {
    struct tree_pair pair;
    struct tree_diff diff; // it holds the names
};

// The result borrows from the analyses and tables of `originals`, but not from those trees.
void compared_trees_build(struct compared_trees *compared, const struct tree_pair *originals);
void compared_trees_release(struct compared_trees *compared);

#endif
