// The costs of a trace as a tree of spans, of functions, or of functions below their spans. Nodes
// are small and share cost records, as a compiler's trace has hundreds of thousands. Nothing that
// walks a tree may recurse: it can be 200,000 deep.
#ifndef ANALYZE_MODEL_COSTS_COST_TREE_H
#define ANALYZE_MODEL_COSTS_COST_TREE_H

#include "analyze/model/costs/cost_table.h"
#include "analyze/model/naming/labels.h"

enum tree_kind { BY_SPAN, BY_STACK, BY_BOTH }; // in the order of --by's words

enum { ROOT_NODE = 0, NO_COSTS = 0 };

// A parent's id is lower than its children's.
struct cost_node {
    uint32_t parent;       // NO_ID for the root
    uint32_t first_child;  // or NO_ID. In a bottom-up tree, call cost_tree_first_child.
    uint32_t next_sibling; // or NO_ID
    uint32_t label;
    uint32_t path;   // a span's, in a top-down tree; else NO_ID
    uint32_t height; // of a top-down tree below the node
    uint32_t self;   // these two index `records`
    uint32_t total;
    uint64_t count; // a span's instances; the allocations in and below a function
};

struct cost_tree {
    enum tree_kind kind;
    const struct cost_table *table;
    struct labels *labels; // a bottom-up tree borrows those of its source
    ARRAY(struct cost_node) nodes;
    ARRAY(struct costs) records; // the first is all zero
    // With `notes_stacks`, by stack: the node that has its blocks, and the one with its samples.
    uint32_t *block_nodes, *sample_nodes;

    // Set in a tree that grows as it is walked.
    void (*expand)(struct cost_tree *tree, uint32_t node);
    void (*release_expansion)(struct cost_tree *tree);
    void *expansion;
};

struct tree_settings {
    enum tree_kind kind;
    struct blame *blame; // if set, library frames are left out and their callers get their costs
    bool with_lines;     // a node is a function at one line
    bool hides_wrappers; // allocator wrappers are left out like library frames
    bool notes_stacks;   // only by stack
    // Only by span, and for an outline of fewer rows that is sorted by time. If not 0, the spans
    // after so many of the longest get no nodes of their own: see left_out_node.
    uint32_t most_spans;
};

// Top-down, with direct recursion folded. The finished table must outlive the tree.
struct cost_tree *cost_tree_build(struct analysis *analysis, const struct cost_table *table,
                                  const struct tree_settings *settings);

void cost_tree_destroy(struct cost_tree *tree); // takes NULL

// May add nodes and records, which moves both arrays.
uint32_t cost_tree_first_child(struct cost_tree *tree, uint32_t node);

static inline const struct label *node_label(const struct cost_tree *tree, uint32_t node) {
    return &tree->labels->all.items[tree->nodes.items[node].label];
}

static inline const struct costs *node_self(const struct cost_tree *tree, uint32_t node) {
    return &tree->records.items[tree->nodes.items[node].self];
}

static inline const struct costs *node_total(const struct cost_tree *tree, uint32_t node) {
    return &tree->records.items[tree->nodes.items[node].total];
}

// The child that stands for those without a node of their own, or NO_ID. It has no label, and its
// `count` is their number.
static inline uint32_t left_out_node(const struct cost_tree *tree, uint32_t node) {
    uint32_t child = tree->nodes.items[node].first_child;
    return child != NO_ID && tree->nodes.items[child].label == NO_ID ? child : NO_ID;
}

// A path_step.
const char *cost_tree_step(const void *tree, uint32_t *node);

// A span's counters and unfinished instances. All zero for any other node.
struct path_costs node_path_costs(const struct cost_tree *tree, uint32_t node);

// For those who build trees: one with a root alone, a node below `parent`, and a copy of a record.
struct cost_tree *cost_tree_create(enum tree_kind kind, const struct cost_table *table,
                                   struct labels *labels);
uint32_t cost_tree_add_node(struct cost_tree *tree, uint32_t parent, uint32_t label);
uint32_t cost_tree_add_record(struct cost_tree *tree, struct costs costs);

#endif
