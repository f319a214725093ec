#include "analyze/present/page/compared_trees.h"

#include <string.h>

static const enum diff_side diff_sides[SIDES] = {[THIS_TRACE] = NEW_SIDE, [BASELINE] = OLD_SIDE};

// By node of the diff. Its names are interned, so their addresses tell them apart.
static uint32_t *label_nodes(struct labels *labels, const struct tree_diff *diff) {
    uint32_t *ids = xcalloc(diff->nodes.count, sizeof *ids);
    struct id_map known[LABEL_FUNCTION + 1] = {0};
    for (size_t i = ROOT_NODE + 1; i < diff->nodes.count; i++) {
        const struct diff_node *node = &diff->nodes.items[i];
        ids[i] = id_map_intern(&known[node->kind], (uintptr_t)node->name, labels->all.count);
        if (ids[i] == labels->all.count)
            ARRAY_PUSH(&labels->all, (struct label){node->kind, ids[i], node->name, node->name,
                                                    NULL, 0, false, NULL});
    }
    for (size_t i = 0; i < COUNT_OF(known); i++)
        id_map_release(&known[i]);
    return ids;
}

static uint32_t record_of(struct cost_tree *tree, const uint64_t values[METRIC_COUNT]) {
    struct costs costs = {0};
    memcpy(costs.value, values, sizeof costs.value);
    if (costs_are_zero(&costs))
        return NO_COSTS;
    // A chain of callers with one cost is the common case.
    size_t last = tree->records.count - 1;
    if (memcmp(tree->records.items[last].value, values, sizeof costs.value) == 0)
        return last;
    return cost_tree_add_record(tree, costs);
}

static struct cost_tree *rebuild(const struct cost_tree *original, const struct tree_diff *diff,
                                 enum diff_side side, struct labels *labels,
                                 const uint32_t *label_ids) {
    struct cost_tree *tree = cost_tree_create(original->kind, original->table, labels);
    for (uint32_t id = ROOT_NODE; id < diff->nodes.count; id++) {
        const struct diff_node *node = &diff->nodes.items[id];
        if (id != ROOT_NODE)
            cost_tree_add_node(tree, node->parent, label_ids[id]);
        tree->nodes.items[id].count = node->sides[side].count;
        tree->nodes.items[id].total = record_of(tree, node->sides[side].total);
        tree->nodes.items[id].self = record_of(tree, node->sides[side].self);
    }
    for (uint32_t id = ROOT_NODE; id < original->nodes.count; id++) {
        struct cost_node *node = &tree->nodes.items[diff->places[side][id]];
        struct label *label = &labels->all.items[node->label];
        node->path = original->nodes.items[id].path;
        if (label->short_name == label->name &&
            strcmp(label->name, node_label(original, id)->name) == 0)
            label->short_name = node_label(original, id)->short_name;
    }
    return tree;
}

void compared_trees_build(struct compared_trees *compared, const struct tree_pair *originals) {
    *compared = (struct compared_trees){0};
    tree_diff_build(&compared->diff, originals->sides[BASELINE], originals->sides[THIS_TRACE]);
    struct labels *labels = labels_create(NULL, NULL, false);
    uint32_t *label_ids = label_nodes(labels, &compared->diff);
    for (size_t i = 0; i < SIDES; i++)
        compared->pair.sides[i] =
            rebuild(originals->sides[i], &compared->diff, diff_sides[i], labels, label_ids);
    free(label_ids);
}

void compared_trees_release(struct compared_trees *compared) {
    // A tree owns its labels, and these two have the same.
    compared->pair.sides[BASELINE]->labels = labels_create(NULL, NULL, false);
    for (size_t i = 0; i < SIDES; i++)
        cost_tree_destroy(compared->pair.sides[i]);
    tree_diff_release(&compared->diff);
}
