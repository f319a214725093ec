#include "analyze/present/page/pruned_tree.h"

#include "analyze/model/costs/pruner.h"

#include <math.h>

// What the page's text takes, roughly.
enum { NODE_BYTES = 16, SIDE_BYTES = 14, OTHER_RECORD_BYTES = 44 };

// Each level of a bottom-up tree can cost a pass over its whole source.
enum { MAX_BOTTOM_UP_DEPTH = 400 };

// The nodes of one name in the two trees.
struct node_pair {
    uint32_t label;
    uint32_t nodes[SIDES]; // NO_ID in a tree that lacks it
    uint32_t kept_as;      // in the result
};

struct side {
    struct cost_tree *tree;
    const bool *is_wanted;
    uint64_t wholes[METRIC_COUNT];
    float *shares;              // by node of a top-down tree
    ARRAY(uint32_t) record_ids; // by record of the tree: its index in the result, or 0
};

struct fitter {
    struct pruned_tree *pruned;
    size_t skipped_count;
    struct page_labels *labels;
    const struct labels *tree_labels;
    struct side sides[SIDES];
    struct pruner pruner; // its nodes index `pairs`
    ARRAY(struct node_pair) pairs;
    uint32_t *child_places; // by label: the index among the pruner's `children`, plus one
};

// Up to 1, and 1 more if it is wanted.
static float own_share(const struct side *side, uint32_t node) {
    const uint64_t *total = node_total(side->tree, node)->value;
    float share = 0;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (side->wholes[i])
            share = fmaxf(share, (float)total[i] / (float)side->wholes[i]);
    bool is_wanted = side->is_wanted && side->is_wanted[side->tree->nodes.items[node].label];
    return fminf(share, 1) + (float)is_wanted;
}

// Persistent bytes can be greater in a span than in its parent, so shares are passed up.
static void measure_side(struct side *side, struct cost_tree *tree) {
    side->tree = tree;
    struct costs whole = tree->expand ? *node_total(tree, ROOT_NODE) : (struct costs){0};
    for (size_t node = 0; !tree->expand && node < tree->nodes.count; node++)
        if (tree->nodes.items[node].self != NO_COSTS)
            costs_add(&whole, node_self(tree, node));
    for (size_t i = 0; i < METRIC_COUNT; i++)
        side->wholes[i] = whole.value[i];
    if (tree->expand)
        return;
    side->shares = xcalloc(tree->nodes.count, sizeof *side->shares);
    for (size_t node = tree->nodes.count; node-- > 1;) {
        float *parent = &side->shares[tree->nodes.items[node].parent];
        side->shares[node] = fmaxf(side->shares[node], own_share(side, node));
        *parent = fmaxf(*parent, side->shares[node]);
    }
}

static bool is_estimate(const struct costs *costs) {
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (costs->variance[i] > 0)
            return true;
    return false;
}

static uint32_t add_record(struct pruned_tree *pruned, const struct costs *costs) {
    size_t size_bytes = 2;
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        size_bytes += 2;
        for (uint64_t value = costs->value[i]; value >= 10; value /= 10)
            size_bytes++;
    }
    pruned->size_bytes += is_estimate(costs) ? 2 * size_bytes : size_bytes;
    ARRAY_PUSH(&pruned->records, *costs);
    return pruned->records.count - 1;
}

static uint32_t keep_record(struct pruned_tree *pruned, struct side *side, uint32_t record) {
    uint32_t *id = ARRAY_AT(&side->record_ids, record);
    if (!*id && record != NO_COSTS)
        *id = add_record(pruned, &side->tree->records.items[record]);
    return *id;
}

static void gather_children(struct fitter *fitter, size_t side_index, uint32_t node) {
    struct side *side = &fitter->sides[side_index];
    for (uint32_t child = cost_tree_first_child(side->tree, node); child != NO_ID;
         child = side->tree->nodes.items[child].next_sibling) {
        uint32_t label = side->tree->nodes.items[child].label;
        uint32_t *place = &fitter->child_places[label];
        if (!*place) {
            ARRAY_PUSH(&fitter->pruner.children, (struct ranked){.id = fitter->pairs.count});
            ARRAY_PUSH(&fitter->pairs, (struct node_pair){label, {NO_ID, NO_ID}, NO_ID});
            *place = fitter->pruner.children.count;
        }
        struct ranked *ranked = ARRAY_AT(&fitter->pruner.children, *place - 1);
        fitter->pairs.items[ranked->id].nodes[side_index] = child;
        float share = side->shares ? side->shares[child] : own_share(side, child);
        uint64_t weight = (uint64_t)(share * 0x1p61F);
        ranked->weight = weight > ranked->weight ? weight : ranked->weight;
    }
}

static size_t other_bytes(const struct pruned_tree *pruned) {
    return NODE_BYTES + pruned->side_count * (SIDE_BYTES + OTHER_RECORD_BYTES);
}

static void skip_children(struct pruner *pruner, size_t count) {
    sort_ranked(pruner->children.items, pruner->children.count);
    for (size_t i = count; i < pruner->children.count; i++)
        pruner->children.items[i - count] = pruner->children.items[i];
    pruner->children.count -= count < pruner->children.count ? count : pruner->children.count;
}

static void keep(struct fitter *fitter, uint32_t id) {
    struct pruned_tree *pruned = fitter->pruned;
    struct pruner *pruner = &fitter->pruner;
    struct branch branch = pruner->branches.items[id],
                  above = pruner->branches.items[branch.parent];
    struct node_pair pair = fitter->pairs.items[branch.node];
    size_t label_bytes = fitter->labels->size_bytes;
    struct pruned_node node = {
        .parent = branch.parent ? fitter->pairs.items[above.node].kept_as : NO_ID,
        .label = page_label(fitter->labels, &fitter->tree_labels->all.items[pair.label]),
        .source = pair.nodes[THIS_TRACE],
        .path = NO_ID,
    };
    pruned->size_bytes +=
        fitter->labels->size_bytes - label_bytes + NODE_BYTES + pruned->side_count * SIDE_BYTES;
    for (size_t i = 0; i < pruned->side_count; i++) {
        struct side *side = &fitter->sides[i];
        if (pair.nodes[i] == NO_ID)
            continue;
        struct cost_node source = side->tree->nodes.items[pair.nodes[i]];
        if (i == THIS_TRACE && source.path != NO_ID) {
            node.path = source.path;
            node.is_unfinished = node_path_costs(side->tree, pair.nodes[i]).unfinished_count;
        }
        node.sides[i].count = source.count;
        node.sides[i].self = keep_record(pruned, side, source.self);
        node.sides[i].total = keep_record(pruned, side, source.total);
        gather_children(fitter, i, pair.nodes[i]);
    }
    fitter->pairs.items[branch.node].kept_as = pruned->nodes.count;
    ARRAY_PUSH(&pruned->nodes, node);

    // Room for a node's "other" is held until its last child is kept.
    if (pruner->children.count)
        pruned->size_bytes += other_bytes(pruned);
    if (branch.parent && above.kept_children + 1 == above.child_count)
        pruned->size_bytes -= other_bytes(pruned);
    for (size_t i = 0; i < pruner->children.count; i++)
        fitter->child_places[fitter->pairs.items[pruner->children.items[i].id].label] = 0;
    if (!branch.parent && fitter->skipped_count)
        skip_children(pruner, fitter->skipped_count);
    pruner_keep(pruner);
}

static void add_other(struct fitter *fitter, const struct branch *parent) {
    struct pruned_tree *pruned = fitter->pruned;
    struct pruned_node other = {.parent = fitter->pairs.items[parent->node].kept_as,
                                .other_count = parent->child_count - parent->kept_children,
                                .source = NO_ID,
                                .path = NO_ID};
    for (size_t side = 0; side < pruned->side_count; side++) {
        const struct cost_tree *tree = fitter->sides[side].tree;
        struct costs sum = {0};
        for (uint32_t i = parent->kept_children; i < parent->child_count; i++) {
            uint32_t pair = fitter->pruner.branches.items[parent->first_child + i].node;
            uint32_t node = fitter->pairs.items[pair].nodes[side];
            if (node == NO_ID)
                continue;
            other.sides[side].count += tree->nodes.items[node].count;
            costs_add(&sum, node_total(tree, node));
        }
        other.sides[side].self = other.sides[side].total = pruned->records.count;
        ARRAY_PUSH(&pruned->records, sum);
    }
    ARRAY_PUSH(&pruned->nodes, other);
    pruned->is_pruned = true;
}

void prune_tree(struct pruned_tree *pruned, const struct tree_pair *trees,
                struct page_labels *labels, const struct pruning *pruning) {
    const struct cost_tree *tree = trees->sides[THIS_TRACE];
    *pruned = (struct pruned_tree){.side_count = trees->sides[BASELINE] ? SIDES : 1};
    ARRAY_PUSH(&pruned->records, (struct costs){0});
    struct fitter fitter = {
        .pruned = pruned,
        .skipped_count = pruning->skipped_count,
        .labels = labels,
        .tree_labels = tree->labels,
        .pruner = {NO_LIMIT, .most_levels = tree->expand ? MAX_BOTTOM_UP_DEPTH : NO_LIMIT},
        .child_places = xcalloc(tree->labels->all.count, sizeof(uint32_t)),
    };
    struct pruner *pruner = &fitter.pruner;
    for (size_t i = 0; i < pruned->side_count; i++) {
        fitter.sides[i].is_wanted = pruning->is_wanted;
        measure_side(&fitter.sides[i], trees->sides[i]);
    }
    ARRAY_PUSH(&fitter.pairs,
               (struct node_pair){
                   ROOT_LABEL, {pruning->roots[THIS_TRACE], pruning->roots[BASELINE]}, NO_ID});
    pruner_start_at(pruner, 0);
    do
        keep(&fitter, pruner_heaviest(pruner));
    while (pruner_heaviest(pruner) && pruned->size_bytes < pruning->budget_bytes);
    for (size_t id = 1; id < pruner->branches.count; id++)
        if (pruner->branches.items[id].kept_children < pruner->branches.items[id].child_count)
            add_other(&fitter, &pruner->branches.items[id]);

    for (size_t i = 0; i < SIDES; i++) {
        free(fitter.sides[i].shares);
        free(fitter.sides[i].record_ids.items);
    }
    pruner_release(pruner);
    free(fitter.pairs.items);
    free(fitter.child_places);
}

uint32_t *pruned_places(const struct pruned_tree *pruned, const struct cost_tree *tree) {
    uint32_t *places = xcalloc(tree->nodes.count, sizeof *places);
    uint32_t *others = xcalloc(pruned->nodes.count, sizeof *others); // by parent
    for (uint32_t id = 1; id < pruned->nodes.count; id++) {
        const struct pruned_node *node = &pruned->nodes.items[id];
        *(node->other_count ? &others[node->parent] : &places[node->source]) = id;
    }
    for (size_t id = ROOT_NODE + 1; id < tree->nodes.count; id++) {
        uint32_t above = places[tree->nodes.items[id].parent];
        places[id] = places[id] ?: others[above] ?: above;
    }
    free(others);
    return places;
}

static void write_node(struct json *json, const struct pruned_node *node, size_t side_count) {
    json_int(json, NULL, node->parent == NO_ID ? -1 : (int64_t)node->parent);
    json_int(json, NULL, node->other_count ? -(int64_t)node->other_count : node->label);
    for (size_t i = 0; i < side_count; i++) {
        json_uint(json, NULL, node->sides[i].count);
        json_uint(json, NULL, node->sides[i].self);
        json_uint(json, NULL, node->sides[i].total);
    }
}

void json_cost_record(struct json *json, const char *key, const struct costs *costs) {
    json_begin_array(json, key);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        json_uint(json, NULL, costs->value[i]);
    for (size_t i = 0, count = is_estimate(costs) ? METRIC_COUNT : 0; i < count; i++)
        json_double(json, NULL, ceil(sqrt(fmax(costs->variance[i], 0))));
    json_end_array(json);
}

void json_pruned_tree(struct json *json, const char *key, const struct pruned_tree *pruned) {
    json_begin_object(json, key);
    json_boolean(json, "is_pruned", pruned->is_pruned);
    json_uint(json, "sides", pruned->side_count);
    JSON_ARRAY(json, "nodes", pruned->nodes.count,
               write_node(json, &pruned->nodes.items[i], pruned->side_count));
    JSON_ARRAY(json, "records", pruned->records.count,
               json_cost_record(json, NULL, &pruned->records.items[i]));
    json_begin_array(json, "unfinished");
    for (size_t i = 0; i < pruned->nodes.count; i++)
        if (pruned->nodes.items[i].is_unfinished)
            json_uint(json, NULL, i);
    json_end_array(json);
    json_end_object(json);
}

void pruned_tree_release(struct pruned_tree *pruned) {
    free(pruned->nodes.items);
    free(pruned->records.items);
}
