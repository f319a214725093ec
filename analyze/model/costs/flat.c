#include "analyze/model/costs/flat.h"

struct builder {
    struct flat *flat;
    const struct cost_tree *tree;
    struct flat_row *rows; // by label
    uint32_t *open_counts; // by label: the nodes of that name on the way down
    struct id_map counter_indexes;
};

static void add_counters(struct builder *builder, uint32_t node) {
    uint32_t label = builder->tree->nodes.items[node].label;
    struct flat_row *row = &builder->rows[label];
    struct path_costs path = node_path_costs(builder->tree, node);
    for (size_t i = 0; i < path.counters.count; i++) {
        struct span_counter counter = path.counters.items[i];
        uint32_t index = id_map_intern(&builder->counter_indexes, id_pair(label, counter.name),
                                       row->counters.count);
        counter_add(ARRAY_AT(&row->counters, index), &counter);
    }
}

static void enter(struct builder *builder, uint32_t id, bool gets_row) {
    const struct cost_tree *tree = builder->tree;
    const struct cost_node *node = &tree->nodes.items[id];
    bool is_outermost = builder->open_counts[node->label]++ == 0;
    bool is_span = node->path != NO_ID;
    if (node->self != NO_COSTS)
        costs_add(&builder->flat->sum, node_self(tree, id));
    builder->flat->count += is_span ? node->count : 0;
    if (!gets_row)
        return;
    struct flat_row *row = &builder->rows[node->label];
    row->label = node_label(tree, id);
    row->count += is_span || is_outermost ? node->count : 0;
    if (node->self != NO_COSTS)
        costs_add(&row->self, node_self(tree, id));
    if (is_outermost)
        costs_add(&row->total, id == ROOT_NODE ? node_self(tree, id) : node_total(tree, id));
    add_counters(builder, id);
}

static void walk(struct builder *builder, const struct focus *focus, uint32_t root,
                 uint64_t depth) {
    const struct cost_node *nodes = builder->tree->nodes.items;
    for (uint32_t node = root;;) {
        enter(builder, node, focus->levels[node] - 1 <= depth);
        if (nodes[node].first_child != NO_ID) {
            node = nodes[node].first_child;
            continue;
        }
        for (;; node = nodes[node].parent) {
            builder->open_counts[nodes[node].label]--;
            if (node == root)
                return;
            if (nodes[node].next_sibling != NO_ID)
                break;
        }
        node = nodes[node].next_sibling;
    }
}

void flat_build(struct flat *flat, const struct cost_tree *tree, const struct focus *focus,
                const char *search, uint64_t depth, const struct sort_key *sort) {
    *flat = (struct flat){0};
    size_t label_count = tree->labels->all.count;
    struct builder builder = {flat,
                              tree,
                              xcalloc(label_count, sizeof *builder.rows),
                              xcalloc(label_count, sizeof *builder.open_counts),
                              {0}};
    for (size_t i = 0; i < focus->roots.count; i++)
        walk(&builder, focus, focus->roots.items[i], depth);

    ARRAY(struct ranked) order = {0};
    for (uint32_t label = ROOT_LABEL + 1; label < label_count; label++) {
        struct flat_row *row = &builder.rows[label];
        if (row->label && (!search || label_matches_search(row->label, search)))
            ARRAY_PUSH(&order,
                       (struct ranked){sort_weight(sort, row->count, &row->self, &row->total),
                                       row->label, label});
        else
            free(row->counters.items);
    }
    sort_ranked(order.items, order.count);
    for (size_t i = 0; i < order.count; i++)
        ARRAY_PUSH(&flat->rows, builder.rows[order.items[i].id]);
    flat->outside = builder.rows[ROOT_LABEL];
    flat->outside.label = &tree->labels->all.items[ROOT_LABEL];
    free(order.items);
    free(builder.rows);
    free(builder.open_counts);
    id_map_release(&builder.counter_indexes);
}

void flat_release(struct flat *flat) {
    for (size_t i = 0; i < flat->rows.count; i++)
        free(flat->rows.items[i].counters.items);
    free(flat->rows.items);
    free(flat->outside.counters.items);
}
