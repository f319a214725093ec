#include "analyze/model/costs/outline.h"

#include <string.h>

// A chain goes on while it keeps all but this part of the cost that it began with.
enum { CHAIN_LOSS_DIVISOR = 10 };

// A node that may become a row. Siblings are neighbours in sorted order, so those that are shown
// come first. Entry 0 stands above the roots.
struct entry {
    uint32_t node;
    uint32_t parent;
    uint32_t level; // 1 for a root
    uint32_t first_child;
    uint32_t child_count;
    uint32_t shown_children;
    uint32_t chain_start; // these two are `node`, unless it stands for a folded chain
    uint32_t chain_end;
};

struct builder {
    struct cost_tree *tree;
    const struct outline_limits *limits;
    ARRAY(struct entry) entries;
    ARRAY(struct ranked) siblings;
    ARRAY(uint32_t) candidates;
    uint64_t path_names;
    bool ran_out_of_rows;
    bool is_folding;
    uint64_t row_weight; // a row's even share of the whole: no chain hides a branch of that much
};

struct outline_limits outline_unlimited(struct sort_key sort) {
    return (struct outline_limits){sort,     NO_LIMIT, NO_LIMIT,
                                   NO_LIMIT, NO_LIMIT, .path_names = NO_LIMIT};
}

static uint64_t weight_of(const struct builder *builder, uint32_t node) {
    const struct cost_tree *tree = builder->tree;
    return sort_weight(&builder->limits->sort, tree->nodes.items[node].count, node_self(tree, node),
                       node_total(tree, node));
}

static void consider(struct builder *builder, uint32_t node) {
    const struct outline_limits *limits = builder->limits;
    const struct cost_tree *tree = builder->tree;
    // A top-down span's total of persistent bytes can be zero when its children's are not.
    bool may_hide =
        limits->hides_zeros && node != ROOT_NODE && tree->nodes.items[node].path == NO_ID;
    if ((limits->is_kept && !limits->is_kept[node]) ||
        (may_hide && !node_total(tree, node)->value[limits->sort.metric]))
        return;
    ARRAY_PUSH(&builder->siblings,
               (struct ranked){weight_of(builder, node), node_label(tree, node), node});
}

static void consider_children(struct builder *builder, uint32_t node) {
    for (uint32_t child = cost_tree_first_child(builder->tree, node); child != NO_ID;
         child = builder->tree->nodes.items[child].next_sibling)
        consider(builder, child);
}

static bool is_function(const struct cost_tree *tree, uint32_t node) {
    return node_label(tree, node)->kind == LABEL_FUNCTION;
}

// An offset says little, and so does a name that a row above has already.
static bool is_telling(const struct builder *builder, uint32_t node, uint32_t above) {
    const struct label *label = node_label(builder->tree, node);
    for (; above; above = builder->entries.items[above].parent)
        if (strcmp(node_label(builder->tree, builder->entries.items[above].node)->short_name,
                   label->short_name) == 0)
            return false;
    return !label->is_offset;
}

// Follows the chain that starts at the entry's node, and moves the entry to its last telling name.
// A leaf is in no chain: it is often only an allocator's wrapper.
static void fold_chain(const struct builder *builder, struct entry *entry) {
    const struct cost_node *nodes = builder->tree->nodes.items;
    uint64_t weight = weight_of(builder, entry->node), loss = weight / CHAIN_LOSS_DIVISOR;
    uint64_t least = weight - (loss < builder->row_weight ? loss : builder->row_weight);
    for (uint32_t next = nodes[entry->node].first_child; next != NO_ID;) {
        if (!nodes[next].height || !is_function(builder->tree, next) ||
            weight_of(builder, next) < least) {
            next = nodes[next].next_sibling;
            continue;
        }
        entry->chain_end = next;
        if (is_telling(builder, next, entry->parent) ||
            node_label(builder->tree, entry->node)->is_offset)
            entry->node = next;
        next = nodes[next].first_child;
    }
}

// Makes the considered nodes the entry's children.
static void adopt(struct builder *builder, uint32_t parent) {
    sort_ranked(builder->siblings.items, builder->siblings.count);
    builder->entries.items[parent].first_child = builder->entries.count;
    builder->entries.items[parent].child_count = builder->siblings.count;
    uint32_t level = builder->entries.items[parent].level + 1;
    for (size_t i = 0; i < builder->siblings.count; i++) {
        uint32_t node = builder->siblings.items[i].id;
        ARRAY_PUSH(&builder->entries,
                   (struct entry){node, parent, level, .chain_start = node, .chain_end = node});
    }
    builder->siblings.count = 0;
}

static void offer_next_child(struct builder *builder, uint32_t parent) {
    const struct entry *entry = &builder->entries.items[parent];
    if (entry->shown_children < entry->child_count &&
        entry->shown_children < builder->limits->children && entry->level <= builder->limits->depth)
        ARRAY_PUSH(&builder->candidates, entry->first_child + entry->shown_children);
}

static void show(struct builder *builder, uint32_t id) {
    struct entry entry = builder->entries.items[id];
    if (builder->is_folding && entry.parent && is_function(builder->tree, entry.node))
        fold_chain(builder, &entry);
    builder->entries.items[id] = entry;
    builder->entries.items[entry.parent].shown_children++;
    builder->path_names += entry.level;
    consider_children(builder, entry.chain_end);
    adopt(builder, id);
    if (entry.parent)
        offer_next_child(builder, entry.parent);
    offer_next_child(builder, id);
}

// With a limit on rows the greatest goes first; without one the order does not matter.
static uint32_t take_candidate(struct builder *builder) {
    uint32_t *candidates = builder->candidates.items;
    const struct entry *entries = builder->entries.items;
    size_t last = --builder->candidates.count;
    size_t best = last;
    for (size_t i = last; builder->limits->rows != NO_LIMIT && i-- > 0;)
        if (weight_of(builder, entries[candidates[i]].node) >=
            weight_of(builder, entries[candidates[best]].node))
            best = i;
    uint32_t taken = candidates[best];
    candidates[best] = candidates[last];
    return taken;
}

static bool choose_rows(struct builder *builder) {
    const struct outline_limits *limits = builder->limits;
    for (uint32_t i = 0; i < builder->entries.items[0].child_count && i < limits->roots; i++) {
        builder->candidates.count = 0;
        show(builder, 1 + i);
        for (uint64_t rows = 0; rows < limits->rows && builder->candidates.count; rows++) {
            show(builder, take_candidate(builder));
            if (builder->path_names > limits->path_names)
                return false;
        }
        builder->ran_out_of_rows |= builder->candidates.count > 0;
    }
    return true;
}

static void add_left_out_row(struct outline *outline, const struct builder *builder,
                             const struct entry *parent) {
    if (parent->shown_children == parent->child_count)
        return;
    struct costs sum = {0};
    for (uint32_t i = parent->shown_children; i < parent->child_count; i++)
        costs_add(&sum,
                  node_total(builder->tree, builder->entries.items[parent->first_child + i].node));
    ARRAY_PUSH(&outline->rows,
               (struct outline_row){NO_ID, parent->level,
                                    parent->child_count - parent->shown_children,
                                    cost_tree_add_record(builder->tree, sum), false});
    outline->is_cut = true;
}

static void list_rows(struct outline *outline, const struct builder *builder) {
    const struct entry *entries = builder->entries.items;
    for (uint32_t id = entries[0].shown_children ? 1 : 0; id;) {
        const struct entry *entry = &entries[id];
        uint32_t hidden = entry->shown_children ? 0 : entry->child_count;
        bool is_folded = entry->node != entry->chain_start ||
                         entries[entry->parent].node != entries[entry->parent].chain_end;
        ARRAY_PUSH(&outline->rows, (struct outline_row){entry->node, entry->level - 1, hidden,
                                                        NO_COSTS, is_folded});
        outline->has_folded_rows |= is_folded;
        outline->is_cut |= hidden > 0;
        if (entry->shown_children) {
            id = entry->first_child;
            continue;
        }
        for (; id; id = entries[id].parent) {
            const struct entry *parent = &entries[entries[id].parent];
            if (id + 1 < parent->first_child + parent->shown_children) {
                id++;
                break;
            }
            add_left_out_row(outline, builder, parent);
        }
    }
}

// The roots have been considered.
static bool finish(struct outline *outline, struct builder *builder) {
    *outline = (struct outline){0};
    ARRAY_PUSH(&builder->entries, (struct entry){.node = NO_ID, .chain_end = NO_ID});
    adopt(builder, 0);
    bool fits = choose_rows(builder);
    if (fits)
        list_rows(outline, builder);
    free(builder->entries.items);
    free(builder->siblings.items);
    free(builder->candidates.items);
    return fits;
}

bool outline_build(struct outline *outline, struct cost_tree *tree, const uint32_t *roots,
                   size_t root_count, const struct outline_limits *limits) {
    struct builder builder = {.tree = tree, .limits = limits};
    for (size_t i = 0; i < root_count; i++)
        consider(&builder, roots[i]);
    bool fits = finish(outline, &builder);
    if (!fits || !limits->folds_chains || !builder.ran_out_of_rows)
        return fits;
    outline_release(outline);
    builder = (struct builder){.tree = tree, .limits = limits, .is_folding = true};
    for (size_t i = 0; i < root_count; i++) {
        consider(&builder, roots[i]);
        builder.row_weight += weight_of(&builder, roots[i]) / limits->rows;
    }
    return finish(outline, &builder);
}

bool outline_build_below_root(struct outline *outline, struct cost_tree *tree,
                              const struct outline_limits *limits) {
    struct builder builder = {.tree = tree, .limits = limits};
    consider_children(&builder, ROOT_NODE);
    return finish(outline, &builder);
}

void outline_drop_small_sums(struct outline *outline, const struct cost_tree *tree,
                             enum metric metric, uint64_t least) {
    struct outline_row *rows = outline->rows.items;
    size_t kept = 0;
    for (size_t i = 0; i < outline->rows.count; i++) {
        if (rows[i].node != NO_ID || !rows[i].depth ||
            tree->records.items[rows[i].record].value[metric] >= least) {
            rows[kept++] = rows[i];
            continue;
        }
        size_t parent = kept;
        while (parent && rows[parent - 1].depth >= rows[i].depth)
            parent--;
        if (parent)
            rows[parent - 1].left_out = rows[i].left_out;
    }
    outline->rows.count = kept;
}

void outline_release(struct outline *outline) {
    free(outline->rows.items);
    *outline = (struct outline){0};
}
