#include "analyze/model/costs/outline.h"

#include <string.h>

// A chain goes on while it keeps all but this part of the cost that it began with.
enum { CHAIN_LOSS_DIVISOR = 10 };

// A row shows one node of a chain, and has the children of its last. Unless it is folded, the chain
// is one node.
struct chain {
    uint32_t shown;
    uint32_t last;
};

struct builder {
    struct cost_tree *tree;
    const struct outline_limits *limits;
    struct pruner pruner;
    ARRAY(struct chain) chains; // by kept branch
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
    if (tree->nodes.items[node].label == NO_ID || (limits->is_kept && !limits->is_kept[node]) ||
        (may_hide && !node_total(tree, node)->value[limits->sort.metric]))
        return;
    ARRAY_PUSH(&builder->pruner.children,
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
    for (; above; above = builder->pruner.branches.items[above].parent)
        if (strcmp(node_label(builder->tree, builder->chains.items[above].shown)->short_name,
                   label->short_name) == 0)
            return false;
    return !label->is_offset;
}

// Follows the chain that starts at the branch's node, and shows its last telling name.
// A leaf is in no chain: it is often only an allocator's wrapper.
static void fold_chain(const struct builder *builder, const struct branch *branch,
                       struct chain *chain) {
    const struct cost_node *nodes = builder->tree->nodes.items;
    uint64_t weight = branch->weight, loss = weight / CHAIN_LOSS_DIVISOR;
    uint64_t least = weight - (loss < builder->row_weight ? loss : builder->row_weight);
    for (uint32_t next = nodes[branch->node].first_child; next != NO_ID;) {
        if (!nodes[next].height || !is_function(builder->tree, next) ||
            weight_of(builder, next) < least) {
            next = nodes[next].next_sibling;
            continue;
        }
        chain->last = next;
        if (is_telling(builder, next, branch->parent) ||
            node_label(builder->tree, chain->shown)->is_offset)
            chain->shown = next;
        next = nodes[next].first_child;
    }
}

static void keep_heaviest(struct builder *builder) {
    uint32_t id = pruner_heaviest(&builder->pruner);
    struct branch branch = builder->pruner.branches.items[id];
    struct chain chain = {branch.node, branch.node};
    if (builder->is_folding && branch.parent && is_function(builder->tree, branch.node))
        fold_chain(builder, &branch, &chain);
    *ARRAY_AT(&builder->chains, id) = chain;
    builder->path_names += branch.level;
    consider_children(builder, chain.last);
    pruner_keep(&builder->pruner);
}

static bool choose_rows(struct builder *builder) {
    const struct outline_limits *limits = builder->limits;
    struct pruner *pruner = &builder->pruner;
    pruner->most_children = limits->children;
    pruner->most_levels = limits->depth;
    pruner_start(pruner);
    for (uint64_t roots = 0; roots < limits->roots && pruner_next_root(pruner); roots++) {
        keep_heaviest(builder);
        for (uint64_t rows = 0; rows < limits->rows && pruner_heaviest(pruner); rows++) {
            keep_heaviest(builder);
            if (builder->path_names > limits->path_names)
                return false;
        }
        builder->ran_out_of_rows |= pruner_heaviest(pruner) != 0;
    }
    return true;
}

// The children that are not kept, with those that have no node.
static uint32_t count_left_out(const struct builder *builder, const struct branch *parent) {
    uint32_t node = parent->level ? left_out_node(builder->tree, parent->node) : NO_ID;
    return parent->child_count - parent->kept_children +
           (node == NO_ID ? 0 : (uint32_t)builder->tree->nodes.items[node].count);
}

static void add_left_out_row(struct outline *outline, const struct builder *builder,
                             const struct branch *parent) {
    uint32_t count = count_left_out(builder, parent);
    if (!count)
        return;
    struct costs sum = {0};
    if (count > parent->child_count - parent->kept_children)
        sum = *node_total(builder->tree, left_out_node(builder->tree, parent->node));
    for (uint32_t i = parent->kept_children; i < parent->child_count; i++)
        costs_add(&sum, node_total(builder->tree,
                                   builder->pruner.branches.items[parent->first_child + i].node));
    ARRAY_PUSH(&outline->rows,
               (struct outline_row){NO_ID, parent->level, count,
                                    cost_tree_add_record(builder->tree, sum), false});
    outline->is_cut = true;
}

static void list_rows(struct outline *outline, const struct builder *builder) {
    const struct branch *branches = builder->pruner.branches.items;
    const struct chain *chains = builder->chains.items;
    for (uint32_t id = pruner_walk(&builder->pruner, 0), next; id; id = next) {
        const struct branch *branch = &branches[id];
        uint32_t hidden = branch->kept_children ? 0 : count_left_out(builder, branch);
        bool is_folded = chains[id].shown != branch->node ||
                         chains[branch->parent].shown != chains[branch->parent].last;
        ARRAY_PUSH(&outline->rows, (struct outline_row){chains[id].shown, branch->level - 1, hidden,
                                                        NO_COSTS, is_folded});
        outline->has_folded_rows |= is_folded;
        outline->is_cut |= hidden > 0;
        next = pruner_walk(&builder->pruner, id);
        for (; branch->level > branches[next].level; branch = &branches[branch->parent])
            add_left_out_row(outline, builder, &branches[branch->parent]);
    }
}

// The roots have been considered.
static bool finish(struct outline *outline, struct builder *builder) {
    *outline = (struct outline){0};
    bool fits = choose_rows(builder);
    if (fits)
        list_rows(outline, builder);
    pruner_release(&builder->pruner);
    free(builder->chains.items);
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
