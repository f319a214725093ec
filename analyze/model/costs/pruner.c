#include "analyze/model/costs/pruner.h"

// On a tie, the one that was found first.
static bool is_heavier(const struct pruner *pruner, uint32_t id, uint32_t other) {
    const struct branch *branches = pruner->branches.items;
    return branches[id].weight != branches[other].weight
               ? branches[id].weight > branches[other].weight
               : id < other;
}

static void add_candidate(struct pruner *pruner, uint32_t id) {
    size_t at = pruner->candidates.count;
    ARRAY_PUSH(&pruner->candidates, id);
    uint32_t *heap = pruner->candidates.items;
    for (; at && is_heavier(pruner, id, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = id;
}

static void remove_heaviest(struct pruner *pruner) {
    uint32_t *heap = pruner->candidates.items;
    size_t count = --pruner->candidates.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_heavier(pruner, heap[child + 1], heap[child]);
        if (!is_heavier(pruner, heap[child], heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

static void adopt_children(struct pruner *pruner, uint32_t parent) {
    sort_ranked(pruner->children.items, pruner->children.count);
    pruner->branches.items[parent].first_child = pruner->branches.count;
    pruner->branches.items[parent].child_count = pruner->children.count;
    uint32_t level = pruner->branches.items[parent].level + 1;
    for (size_t i = 0; i < pruner->children.count; i++) {
        struct ranked child = pruner->children.items[i];
        ARRAY_PUSH(&pruner->branches,
                   (struct branch){child.weight, child.id, parent, .level = level});
    }
    pruner->children.count = 0;
}

static void offer_next_child(struct pruner *pruner, uint32_t parent) {
    const struct branch *branch = &pruner->branches.items[parent];
    if (branch->kept_children < branch->child_count &&
        branch->kept_children < pruner->most_children && branch->level <= pruner->most_levels)
        add_candidate(pruner, branch->first_child + branch->kept_children);
}

void pruner_start(struct pruner *pruner) {
    ARRAY_PUSH(&pruner->branches, (struct branch){.node = NO_ID});
    adopt_children(pruner, 0);
}

bool pruner_next_root(struct pruner *pruner) {
    const struct branch *top = &pruner->branches.items[0];
    pruner->candidates.count = 0;
    if (top->kept_children < top->child_count)
        add_candidate(pruner, top->first_child + top->kept_children);
    return pruner->candidates.count;
}

void pruner_start_at(struct pruner *pruner, uint32_t root) {
    ARRAY_PUSH(&pruner->children, (struct ranked){.id = root});
    pruner_start(pruner);
    pruner_next_root(pruner);
}

void pruner_keep(struct pruner *pruner) {
    uint32_t id = pruner_heaviest(pruner), parent = pruner->branches.items[id].parent;
    remove_heaviest(pruner);
    pruner->branches.items[parent].kept_children++;
    adopt_children(pruner, id);
    if (parent)
        offer_next_child(pruner, parent);
    offer_next_child(pruner, id);
}

void pruner_release(struct pruner *pruner) {
    free(pruner->children.items);
    free(pruner->branches.items);
    free(pruner->candidates.items);
}

uint32_t pruner_walk(const struct pruner *pruner, uint32_t id) {
    const struct branch *branches = pruner->branches.items;
    if (branches[id].kept_children)
        return branches[id].first_child;
    for (; id; id = branches[id].parent) {
        const struct branch *parent = &branches[branches[id].parent];
        if (id + 1 < parent->first_child + parent->kept_children)
            return id + 1;
    }
    return 0;
}
