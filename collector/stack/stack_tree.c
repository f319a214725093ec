#include "collector/stack/stack_tree.h"

#include "collector/file/trace_file.h"
#include "collector/system/spare_memory.h"

enum { FRAMES_PER_RECORD = 512, MAX_ID_BYTES = 5 };
_Static_assert((FRAMES_PER_RECORD + 2) * MAX_ID_BYTES <= MAX_RECORD_BYTES, "a record must fit");

enum { GRANT_NODES = 4096, NODE_BYTES = 12 }; // a wide one, with its share of the branches

struct level {
    uint32_t frame;
    uint32_t id;
};

static size_t branch_capacity(const struct stack_tree *tree) {
    return tree->branches.size_bytes / sizeof(uint32_t);
}

static size_t first_index(uint32_t parent, uint32_t frame) {
    return hash_to_bits((uint64_t)parent << 24 ^ frame, 32);
}

static uint32_t *branch_at(const struct stack_tree *tree, size_t index) {
    return (uint32_t *)tree->branches.start + (index & (branch_capacity(tree) - 1));
}

ALWAYS_INLINE bool node_is(const struct stack_tree *tree, uint32_t id, uint32_t parent,
                           uint32_t frame) {
    struct stack_node node = stack_tree_node(tree, id);
    return node.parent == parent && node.frame == frame;
}

static void set_node(struct stack_tree *tree, uint32_t id, uint32_t parent, uint32_t frame) {
    if (tree->is_wide)
        ((struct stack_node *)tree->nodes.start)[id] = (struct stack_node){parent, frame};
    else
        ((struct narrow_node *)tree->nodes.start)[id] =
            (struct narrow_node){(uint16_t)parent, (uint16_t)frame};
}

static uint32_t find_branch(const struct stack_tree *tree, uint32_t parent, uint32_t frame) {
    for (size_t index = first_index(parent, frame);; index++) {
        uint32_t id = *branch_at(tree, index);
        if (!id || node_is(tree, id, parent, frame))
            return id;
    }
}

static void add_branch(struct stack_tree *tree, uint32_t parent, uint32_t frame, uint32_t id) {
    size_t index = first_index(parent, frame);
    while (*branch_at(tree, index))
        index++;
    *branch_at(tree, index) = id;
}

static uint32_t find_child(const struct stack_tree *tree, uint32_t parent, uint32_t frame) {
    if (parent < tree->last_id && node_is(tree, parent + 1, parent, frame))
        return parent + 1;
    return tree->branch_count ? find_branch(tree, parent, frame) : EMPTY_STACK;
}

// In place, so from the last one down. The two types overlap, hence memcpy.
static void widen(struct stack_tree *tree) {
    for (uint32_t id = tree->last_id; id > 0; id--) {
        struct stack_node node = stack_tree_node(tree, id);
        memcpy((struct stack_node *)tree->nodes.start + id, &node, sizeof node);
    }
    tree->is_wide = true;
}

static bool make_room(struct stack_tree *tree, const struct level *new_levels, uint32_t count) {
    size_t node_count = (size_t)tree->last_id + 1 + count, all_ids = node_count;
    for (uint32_t i = 0; i < count && !tree->is_wide; i++)
        all_ids |= new_levels[i].frame;
    bool needs_wide = tree->is_wide || all_ids > UINT16_MAX;
    size_t node_bytes = needs_wide ? sizeof(struct stack_node) : sizeof(struct narrow_node);
    if (node_count > INT32_MAX || !pages_reserve(&tree->nodes, node_count * node_bytes))
        return false;
    if (unlikely(needs_wide != tree->is_wide))
        widen(tree);
    if (tree->branch_count < branch_capacity(tree) / 2)
        return true;
    if (!pages_reserve(&tree->branches, tree->branches.size_bytes + 1))
        return false;
    memset(tree->branches.start, 0, tree->branches.size_bytes);
    for (uint32_t id = 1; id <= tree->last_id; id++) {
        struct stack_node node = stack_tree_node(tree, id);
        if (node.parent != id - 1)
            add_branch(tree, node.parent, node.frame, id);
    }
    return true;
}

// The stack in hand is interned in any case. The hook then ends at a checkpoint, which forgets all.
static void ask_for_more_nodes(struct stack_tree *tree, struct stream *stream) {
    if (spare_memory_take_exemption())
        tree->granted_nodes = INT32_MAX;
    while (stack_tree_is_overfull(tree) && spare_memory_take((size_t)GRANT_NODES * NODE_BYTES))
        tree->granted_nodes += GRANT_NODES;
    if (stack_tree_is_overfull(tree))
        stream_request_checkpoint(stream);
}

// Adds a node for each of previous[level] to previous[depth - 1].
static uint32_t add_chain(struct stack_tree *tree, struct stream *stream, uint32_t parent,
                          uint32_t level, uint32_t depth) {
    struct level *previous = tree->previous.start;
    if (parent != tree->last_id) {
        add_branch(tree, parent, previous[level].frame, tree->last_id + 1);
        tree->branch_count++;
    }
    while (level < depth) {
        uint8_t *out = put_varint(stream_record_start(stream), tree->last_id + 1);
        out = put_varint(out, tree->last_id + 1 - parent);
        for (uint32_t end = level + FRAMES_PER_RECORD; level < depth && level < end; level++) {
            uint32_t frame = previous[level].frame;
            set_node(tree, tree->last_id + 1, parent, frame);
            parent = previous[level].id = ++tree->last_id;
            out += store_varint(out, frame);
        }
        stream_define(stream, RECORD_STACKS, out);
    }
    if (unlikely(stack_tree_is_overfull(tree)))
        ask_for_more_nodes(tree, stream);
    return parent;
}

static uint32_t give_up(struct stack_tree *tree) {
    tree->previous_depth = 0;
    trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
    return EMPTY_STACK;
}

uint32_t stack_tree_intern(struct stack_tree *tree, struct stream *stream, const uint32_t *frames,
                           uint32_t depth, struct outer_frames known) {
    if (!pages_reserve(&tree->previous, depth * sizeof(struct level)))
        return give_up(tree);
    struct level *previous = tree->previous.start;
    bool follows_known =
        tree->previous_depth && previous[tree->previous_depth - 1].id == known.stack;
    uint32_t shared = follows_known ? known.count : 0;
    while (shared < depth && shared < tree->previous_depth &&
           previous[shared].frame == frames[depth - 1 - shared])
        shared++;
    for (uint32_t level = shared; level < depth; level++)
        previous[level].frame = frames[depth - 1 - level];
    tree->previous_depth = depth;

    uint32_t id = shared ? previous[shared - 1].id : EMPTY_STACK;
    for (uint32_t level = shared; level < depth; level++) {
        uint32_t child = find_child(tree, id, previous[level].frame);
        if (child == EMPTY_STACK)
            return make_room(tree, previous + level, depth - level)
                       ? add_chain(tree, stream, id, level, depth)
                       : give_up(tree);
        id = previous[level].id = child;
    }
    return id;
}

void stack_tree_forget(struct stack_tree *tree) {
    if (tree->branches.start)
        memset(tree->branches.start, 0, tree->branches.size_bytes);
    tree->last_id = tree->branch_count = tree->previous_depth = 0;
}

void stack_tree_release(struct stack_tree *tree) {
    pages_release(&tree->nodes);
    pages_release(&tree->branches);
    pages_release(&tree->previous);
}
