// Interns stacks as a tree of (parent, frame), and defines new ones in the stream.
// Takes no lock. Makes system calls when it grows.
#ifndef COLLECTOR_STACK_STACK_TREE_H
#define COLLECTOR_STACK_STACK_TREE_H

#include "collector/stream/stream.h"
#include "collector/system/pages.h"

enum { FIRST_STACK_NODES = 16384 };

struct stack_node {
    uint32_t parent;
    uint32_t frame;
};

// Most tables stay so small that this holds their ids, in half the memory.
struct narrow_node {
    uint16_t parent;
    uint16_t frame;
};

struct stack_tree {
    struct growing_pages nodes; // by id
    bool is_wide;               // they are no longer narrow
    uint32_t last_id;
    uint32_t granted_nodes; // beyond the first, out of the spare memory
    // New frames get ids in a row, so most children follow their parent. This holds the others.
    struct growing_pages branches;
    uint32_t branch_count;
    // The last stack's nodes, outermost first: what the next one shares with it needs no lookup.
    uint32_t previous_depth;
    struct growing_pages previous;
};

// The caller knows that so many of a stack's outermost frames are those of another.
struct outer_frames {
    uint32_t stack;
    uint32_t count;
};

#define NO_OUTER_FRAMES ((struct outer_frames){0})

// `frames` are innermost first.
uint32_t stack_tree_intern(struct stack_tree *tree, struct stream *stream, const uint32_t *frames,
                           uint32_t depth, struct outer_frames known);
void stack_tree_forget(struct stack_tree *tree);
void stack_tree_release(struct stack_tree *tree);

ALWAYS_INLINE struct stack_node stack_tree_node(const struct stack_tree *tree, uint32_t id) {
    if (tree->is_wide)
        return ((const struct stack_node *)tree->nodes.start)[id];
    struct narrow_node node = ((const struct narrow_node *)tree->nodes.start)[id];
    return (struct stack_node){node.parent, node.frame};
}

// If so, it is to be forgotten.
static inline bool stack_tree_is_overfull(const struct stack_tree *tree) {
    return tree->last_id > FIRST_STACK_NODES + tree->granted_nodes;
}

#endif
