#include "analyze/model/costs/bottom_up.h"

// One source node's self cost, on its way up through that node's ancestors. The costs that have
// reached a node of the new tree form a list.
struct moving_cost {
    uint32_t origin;
    uint32_t position;
    uint32_t next; // 0 ends a list
};

struct expansion {
    const struct cost_tree *source;
    const struct focus *focus;
    bool with_lines;
    ARRAY(struct moving_cost) moving_costs; // from 1
    ARRAY(uint32_t) waiting;                // by node: its list, until it is expanded
    uint32_t *latest_nodes;                 // by label
};

static bool has_own_cost(const struct cost_tree *source, uint32_t node) {
    return source->nodes.items[node].self != NO_COSTS || source->nodes.items[node].path != NO_ID;
}

static uint32_t label_at(const struct expansion *expansion, uint32_t source_node) {
    return expansion->with_lines ? expansion->source->nodes.items[source_node].label
                                 : node_label(expansion->source, source_node)->without_line;
}

// Moves to the nearest ancestor of another name; false if there is none in the focus.
static bool move_to_caller(const struct expansion *expansion, struct moving_cost *moving_cost) {
    uint32_t name = node_label(expansion->source, moving_cost->position)->without_line;
    do {
        moving_cost->position = expansion->source->nodes.items[moving_cost->position].parent;
        if (moving_cost->position == ROOT_NODE || !expansion->focus->levels[moving_cost->position])
            return false;
    } while (node_label(expansion->source, moving_cost->position)->without_line == name);
    return true;
}

static void sum_moving_costs(struct cost_tree *tree, uint32_t node) {
    const struct expansion *expansion = tree->expansion;
    const struct cost_tree *source = expansion->source;
    struct costs sum = {0};
    uint64_t count = 0;
    for (uint32_t id = expansion->waiting.items[node]; id;
         id = expansion->moving_costs.items[id].next) {
        uint32_t origin = expansion->moving_costs.items[id].origin;
        costs_add(&sum, node_self(source, origin));
        count += source->nodes.items[origin].path != NO_ID
                     ? source->nodes.items[origin].count
                     : node_self(source, origin)->value[METRIC_ALLOCATIONS];
    }
    struct cost_node *summed = &tree->nodes.items[node];
    summed->self = summed->total = cost_tree_add_record(tree, sum);
    summed->count = count;
}

static void expand(struct cost_tree *tree, uint32_t node) {
    struct expansion *expansion = tree->expansion;
    uint32_t first_new = tree->nodes.count;
    uint32_t list = expansion->waiting.items[node];
    expansion->waiting.items[node] = 0;
    bool all_went_on = true;
    while (list) {
        uint32_t id = list;
        struct moving_cost *moving_cost = &expansion->moving_costs.items[id];
        list = moving_cost->next;
        if (node != ROOT_NODE && !move_to_caller(expansion, moving_cost)) {
            all_went_on = false;
            continue;
        }
        uint32_t label = label_at(expansion, moving_cost->position);
        if (expansion->latest_nodes[label] < first_new)
            expansion->latest_nodes[label] = cost_tree_add_node(tree, node, label);
        uint32_t *waiting = ARRAY_AT(&expansion->waiting, expansion->latest_nodes[label]);
        moving_cost->next = *waiting;
        *waiting = id;
    }
    if (node != ROOT_NODE && all_went_on && tree->nodes.count == first_new + 1) {
        struct cost_node *only = &tree->nodes.items[first_new];
        only->self = only->total = tree->nodes.items[node].self;
        only->count = tree->nodes.items[node].count;
        return;
    }
    for (uint32_t child = first_new; child < tree->nodes.count; child++)
        sum_moving_costs(tree, child);
}

static void release_expansion(struct cost_tree *tree) {
    struct expansion *expansion = tree->expansion;
    free(expansion->moving_costs.items);
    free(expansion->waiting.items);
    free(expansion->latest_nodes);
    free(expansion);
}

struct cost_tree *bottom_up_build(const struct cost_tree *source, const struct focus *focus,
                                  const bool *is_kept, bool with_lines) {
    struct expansion *expansion = xcalloc(1, sizeof *expansion);
    expansion->source = source;
    expansion->focus = focus;
    expansion->with_lines = with_lines;
    expansion->latest_nodes = xcalloc(source->labels->all.count, sizeof *expansion->latest_nodes);
    ARRAY_PUSH(&expansion->moving_costs, (struct moving_cost){0});

    struct costs outside = {0};
    if (focus->levels[ROOT_NODE] && !is_kept)
        outside = *node_self(source, ROOT_NODE);
    struct costs sum = outside;
    for (uint32_t node = 1; node < source->nodes.count; node++) {
        if (!focus->levels[node] || (is_kept && !is_kept[node]) || !has_own_cost(source, node))
            continue;
        struct moving_cost moving_cost = {node, node, expansion->moving_costs.count - 1};
        ARRAY_PUSH(&expansion->moving_costs, moving_cost);
        costs_add(&sum, node_self(source, node));
    }
    ARRAY_PUSH(&expansion->waiting, expansion->moving_costs.count - 1);

    struct cost_tree *tree = cost_tree_create(source->kind, source->table, source->labels);
    tree->expand = expand;
    tree->release_expansion = release_expansion;
    tree->expansion = expansion;
    tree->nodes.items[ROOT_NODE].self = cost_tree_add_record(tree, outside);
    tree->nodes.items[ROOT_NODE].total = cost_tree_add_record(tree, sum);
    return tree;
}

uint64_t bottom_up_steps(const struct cost_tree *source, const struct focus *focus,
                         uint64_t depth) {
    uint64_t steps = 0;
    for (uint32_t node = 1; node < source->nodes.count; node++)
        if (has_own_cost(source, node))
            steps += focus->levels[node] < depth ? focus->levels[node] : depth;
    return steps;
}
