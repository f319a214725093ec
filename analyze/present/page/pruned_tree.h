// As much of a cost tree as fits in a number of bytes of the page. Nodes are kept in order of their
// greatest share of any metric. The children that a node loses are summed into one, "other".
#ifndef ANALYZE_PRESENT_PAGE_PRUNED_TREE_H
#define ANALYZE_PRESENT_PAGE_PRUNED_TREE_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/present/page/names.h"

enum { THIS_TRACE, BASELINE, SIDES };

// With a baseline the trees share their labels, and nodes match by them.
struct tree_pair {
    struct cost_tree *sides[SIDES]; // the baseline's may be NULL
};

struct pruned_node {
    uint32_t parent;
    uint32_t label;       // of the page
    uint32_t other_count; // not 0: it stands for so many siblings
    uint32_t source;      // its node in this trace's tree, or NO_ID
    bool is_unfinished;   // a span with an instance that did not end
    uint32_t path;        // a span's, in this trace's top-down tree; else NO_ID
    struct {
        uint64_t count;
        uint32_t self, total; // these index `records`
    } sides[SIDES];
};

struct pruned_tree {
    ARRAY(struct pruned_node) nodes; // the weightiest first, but a parent before its children
    ARRAY(struct costs) records;
    size_t side_count;
    size_t size_bytes; // an estimate, with the labels that it added
    bool is_pruned;
};

// All but the first may be zero.
struct pruning {
    size_t budget_bytes;
    const bool *is_wanted; // by label: these nodes, and the way to them, are kept first
    uint32_t roots[SIDES]; // of the part to keep; NO_ID in a tree that lacks it
    size_t skipped_count;  // of their children, the weightiest, which the page has already
};

// The trees may be top-down or bottom-up.
void prune_tree(struct pruned_tree *pruned, const struct tree_pair *trees,
                struct page_labels *labels, const struct pruning *pruning);
// By node of this trace's top-down tree: the node that stands for it. The caller frees the array.
uint32_t *pruned_places(const struct pruned_tree *pruned, const struct cost_tree *tree);
void json_cost_record(struct json *json, const char *key, const struct costs *costs);
void json_pruned_tree(struct json *json, const char *key, const struct pruned_tree *pruned);
void pruned_tree_release(struct pruned_tree *pruned);

#endif
