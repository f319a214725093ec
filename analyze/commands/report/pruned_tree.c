#include "analyze/commands/report/pruned_tree.h"

#include <math.h>

// What the page's text takes, roughly.
enum { NODE_BYTES = 16, SIDE_BYTES = 14, OTHER_RECORD_BYTES = 44 };

// Each level of a bottom-up tree can cost a pass over its whole source.
enum { MAX_BOTTOM_UP_DEPTH = 400 };
static const float never_kept = -1;

// A child of a kept node.
struct candidate {
    float share;
    uint32_t label;
    uint32_t depth;
    uint32_t parent;       // in the result
    uint32_t nodes[SIDES]; // NO_ID in a tree that lacks it
};

struct side {
    struct cost_tree *tree;
    uint64_t wholes[METRIC_COUNT];
    float *shares;              // by node of a top-down tree
    ARRAY(uint32_t) record_ids; // by record of the tree: its index in the result, or 0
};

struct pruner {
    struct pruned_tree *pruned;
    struct page_labels *labels;
    const struct labels *tree_labels;
    bool is_bottom_up;
    struct side sides[SIDES];
    ARRAY(struct candidate) heap;  // the greatest share on top
    ARRAY(uint32_t) waiting;       // by kept node: how many of its children are in the heap
    ARRAY(struct candidate) brood; // the children of the node being kept
    uint32_t *brood_places;        // by label: the index in `brood`, plus one
};

static float own_share(const struct side *side, uint32_t node) {
    const uint64_t *total = node_total(side->tree, node)->value;
    float share = 0;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (side->wholes[i])
            share = fmaxf(share, (float)total[i] / (float)side->wholes[i]);
    return share;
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

static void push_candidate(struct pruner *pruner, struct candidate candidate) {
    size_t at = pruner->heap.count;
    ARRAY_PUSH(&pruner->heap, candidate);
    struct candidate *heap = pruner->heap.items;
    for (; at && heap[(at - 1) / 2].share < candidate.share; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = candidate;
}

static struct candidate pop_candidate(struct pruner *pruner) {
    struct candidate *heap = pruner->heap.items;
    struct candidate top = heap[0], last = heap[--pruner->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < pruner->heap.count; at = child) {
        child += child + 1 < pruner->heap.count && heap[child + 1].share > heap[child].share;
        if (heap[child].share <= last.share)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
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

static uint32_t keep_record(struct pruner *pruner, struct side *side, uint32_t record) {
    uint32_t *id = ARRAY_AT(&side->record_ids, record);
    if (!*id && record != NO_COSTS)
        *id = add_record(pruner->pruned, &side->tree->records.items[record]);
    return *id;
}

static void gather_children(struct pruner *pruner, size_t side_index, uint32_t node, uint32_t id) {
    struct side *side = &pruner->sides[side_index];
    for (uint32_t child = cost_tree_first_child(side->tree, node); child != NO_ID;
         child = side->tree->nodes.items[child].next_sibling) {
        uint32_t label = side->tree->nodes.items[child].label;
        uint32_t *place = &pruner->brood_places[label];
        if (!*place) {
            ARRAY_PUSH(&pruner->brood,
                       (struct candidate){.label = label, .parent = id, .nodes = {NO_ID, NO_ID}});
            *place = pruner->brood.count;
        }
        struct candidate *candidate = ARRAY_AT(&pruner->brood, *place - 1);
        candidate->nodes[side_index] = child;
        candidate->share =
            fmaxf(candidate->share, side->shares ? side->shares[child] : own_share(side, child));
    }
}

static size_t other_bytes(const struct pruned_tree *pruned) {
    return NODE_BYTES + pruned->side_count * (SIDE_BYTES + OTHER_RECORD_BYTES);
}

static void keep(struct pruner *pruner, struct candidate kept) {
    struct pruned_tree *pruned = pruner->pruned;
    uint32_t id = pruned->nodes.count;
    size_t label_bytes = pruner->labels->size_bytes;
    struct pruned_node node = {
        .parent = kept.parent,
        .label = page_label(pruner->labels, &pruner->tree_labels->all.items[kept.label]),
        .path = NO_ID,
    };
    pruned->size_bytes +=
        pruner->labels->size_bytes - label_bytes + NODE_BYTES + pruned->side_count * SIDE_BYTES;
    for (size_t i = 0; i < SIDES; i++) {
        struct side *side = &pruner->sides[i];
        if (!side->tree || kept.nodes[i] == NO_ID)
            continue;
        struct cost_node source = side->tree->nodes.items[kept.nodes[i]];
        node.path = i == THIS_TRACE ? source.path : node.path;
        node.sides[i].count = source.count;
        node.sides[i].self = keep_record(pruner, side, source.self);
        node.sides[i].total = keep_record(pruner, side, source.total);
        gather_children(pruner, i, kept.nodes[i], id);
    }
    ARRAY_PUSH(&pruned->nodes, node);

    // Room for a node's "other" is held until its last child is kept.
    *ARRAY_AT(&pruner->waiting, id) = pruner->brood.count;
    if (pruner->brood.count)
        pruned->size_bytes += other_bytes(pruned);
    if (kept.parent != NO_ID && --pruner->waiting.items[kept.parent] == 0)
        pruned->size_bytes -= other_bytes(pruned);
    while (pruner->brood.count) {
        struct candidate child = pruner->brood.items[--pruner->brood.count];
        pruner->brood_places[child.label] = 0;
        child.depth = kept.depth + 1;
        if (pruner->is_bottom_up && child.depth > MAX_BOTTOM_UP_DEPTH)
            child.share = never_kept;
        push_candidate(pruner, child);
    }
}

static uint32_t add_other(struct pruned_tree *pruned, uint32_t parent) {
    struct pruned_node other = {.parent = parent, .path = NO_ID};
    for (size_t i = 0; i < pruned->side_count; i++) {
        other.sides[i].self = other.sides[i].total = pruned->records.count;
        ARRAY_PUSH(&pruned->records, (struct costs){0});
    }
    ARRAY_PUSH(&pruned->nodes, other);
    return pruned->nodes.count - 1;
}

static void sum_the_rest(struct pruner *pruner) {
    struct pruned_tree *pruned = pruner->pruned;
    uint32_t *others = xcalloc(pruned->nodes.count, sizeof *others);
    for (size_t at = 0; at < pruner->heap.count; at++) {
        const struct candidate *lost = &pruner->heap.items[at];
        if (!others[lost->parent])
            others[lost->parent] = add_other(pruned, lost->parent);
        struct pruned_node *other = &pruned->nodes.items[others[lost->parent]];
        other->other_count++;
        for (size_t i = 0; i < SIDES; i++) {
            const struct cost_tree *tree = pruner->sides[i].tree;
            if (!tree || lost->nodes[i] == NO_ID)
                continue;
            other->sides[i].count += tree->nodes.items[lost->nodes[i]].count;
            costs_add(&pruned->records.items[other->sides[i].total],
                      node_total(tree, lost->nodes[i]));
        }
    }
    free(others);
}

void prune_tree(struct pruned_tree *pruned, const struct tree_pair *trees,
                struct page_labels *labels, size_t budget_bytes) {
    *pruned = (struct pruned_tree){.side_count = trees->sides[BASELINE] ? SIDES : 1};
    ARRAY_PUSH(&pruned->records, (struct costs){0});
    struct pruner pruner = {
        .pruned = pruned,
        .labels = labels,
        .tree_labels = trees->sides[THIS_TRACE]->labels,
        .is_bottom_up = trees->sides[THIS_TRACE]->expand != NULL,
        .brood_places = xcalloc(trees->sides[THIS_TRACE]->labels->all.count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < pruned->side_count; i++)
        measure_side(&pruner.sides[i], trees->sides[i]);
    keep(&pruner,
         (struct candidate){.label = ROOT_LABEL, .parent = NO_ID, .nodes = {ROOT_NODE, ROOT_NODE}});
    while (pruner.heap.count && pruner.heap.items[0].share != never_kept &&
           pruned->size_bytes < budget_bytes)
        keep(&pruner, pop_candidate(&pruner));
    pruned->is_pruned = pruner.heap.count > 0;
    sum_the_rest(&pruner);

    for (size_t i = 0; i < SIDES; i++) {
        free(pruner.sides[i].shares);
        free(pruner.sides[i].record_ids.items);
    }
    free(pruner.heap.items);
    free(pruner.waiting.items);
    free(pruner.brood.items);
    free(pruner.brood_places);
}

static void write_node(struct json *json, const struct pruned_node *node, size_t side_count) {
    json_begin_array(json, NULL);
    json_int(json, NULL, node->parent == NO_ID ? -1 : (int64_t)node->parent);
    json_int(json, NULL, node->other_count ? -(int64_t)node->other_count : node->label);
    json_int(json, NULL, node->path == NO_ID ? -1 : (int64_t)node->path);
    for (size_t i = 0; i < side_count; i++) {
        json_uint(json, NULL, node->sides[i].count);
        json_uint(json, NULL, node->sides[i].self);
        json_uint(json, NULL, node->sides[i].total);
    }
    json_end_array(json);
}

static void write_record(struct json *json, const struct costs *costs) {
    json_begin_array(json, NULL);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        json_uint(json, NULL, costs->value[i]);
    for (size_t i = 0, count = is_estimate(costs) ? METRIC_COUNT : 0; i < count; i++)
        json_double(json, NULL, ceil(sqrt(fmax(costs->variance[i], 0))));
    json_end_array(json);
}

void json_pruned_tree(struct json *json, const char *key, const struct pruned_tree *pruned) {
    json_begin_object(json, key);
    json_boolean(json, "is_pruned", pruned->is_pruned);
    json_begin_array(json, "nodes");
    for (size_t i = 0; i < pruned->nodes.count; i++)
        write_node(json, &pruned->nodes.items[i], pruned->side_count);
    json_end_array(json);
    json_begin_array(json, "records");
    for (size_t i = 0; i < pruned->records.count; i++)
        write_record(json, &pruned->records.items[i]);
    json_end_array(json);
    json_end_object(json);
}

void pruned_tree_release(struct pruned_tree *pruned) {
    free(pruned->nodes.items);
    free(pruned->records.items);
}
