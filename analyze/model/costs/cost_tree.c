#include "analyze/model/costs/cost_tree.h"

#include "analyze/model/naming/library_names.h"

#include <string.h>
#include <sys/param.h>

// The node that a stack leads to from the span node `base_plus_one - 1`.
struct stack_place {
    uint32_t base_plus_one;
    uint32_t node;
};

struct builder {
    struct cost_tree *tree;
    const struct catalog *catalog;
    struct id_map children;
    uint32_t *path_nodes;
    uint64_t *persistent_from_below; // by path: of forked children that had no instance of it
    struct stack_place *places;
    ARRAY(uint32_t) unplaced;
};

struct cost_tree *cost_tree_create(enum tree_kind kind, const struct cost_table *table,
                                   struct labels *labels) {
    struct cost_tree *tree = xcalloc(1, sizeof *tree);
    tree->kind = kind;
    tree->table = table;
    tree->labels = labels;
    cost_tree_add_record(tree, (struct costs){0});
    cost_tree_add_node(tree, NO_ID, ROOT_LABEL);
    return tree;
}

uint32_t cost_tree_add_node(struct cost_tree *tree, uint32_t parent, uint32_t label) {
    uint32_t id = tree->nodes.count;
    struct cost_node node = {parent, NO_ID, NO_ID, label, .path = NO_ID};
    if (parent != NO_ID) {
        node.next_sibling = tree->nodes.items[parent].first_child;
        tree->nodes.items[parent].first_child = id;
    }
    ARRAY_PUSH(&tree->nodes, node);
    return id;
}

uint32_t cost_tree_add_record(struct cost_tree *tree, struct costs costs) {
    ARRAY_PUSH(&tree->records, costs);
    return tree->records.count - 1;
}

static void add_self(struct cost_tree *tree, uint32_t node, const struct costs *costs) {
    uint32_t *self = &tree->nodes.items[node].self;
    if (*self != NO_COSTS)
        costs_add(&tree->records.items[*self], costs);
    else if (!costs_are_zero(costs))
        *self = cost_tree_add_record(tree, *costs);
}

enum path_need { PATH_UNUSED, PATH_SHOWN, PATH_LEFT_OUT };

// A carried span can be used by a thread that never was in the spans above it.
static uint8_t *find_needed_paths(struct builder *builder) {
    const struct cost_table *table = builder->tree->table;
    uint8_t *needs = xcalloc(table->paths.count, sizeof *needs);
    needs[ROOT_PATH] = PATH_SHOWN;
    for (size_t path = table->paths.count; path-- > 1;) {
        struct path_costs costs = table_path(table, path);
        uint32_t parent = builder->catalog->paths.items[path].parent;
        if (needs[path] || costs.is_used)
            needs[path] = needs[parent] = PATH_SHOWN;
        if (parent != ROOT_PATH)
            add_saturating(
                &builder->persistent_from_below[parent],
                saturating_sum(builder->persistent_from_below[path], costs.outer_persistent_bytes));
    }
    return needs;
}

static int compare_longer_first(const void *left, const void *right, void *total_times_ns) {
    const uint64_t *times_ns = total_times_ns;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return compare_numbers(times_ns[b], times_ns[a]) ?: compare_numbers(a, b);
}

// A parent sorts before its children, so it is not left out without them.
static void leave_out_short_paths(const struct builder *builder, uint8_t *needs, size_t most) {
    const struct cost_table *table = builder->tree->table;
    uint64_t *times_ns = xcalloc(table->paths.count, sizeof *times_ns);
    ARRAY(uint32_t) used = {0};
    for (size_t path = table->paths.count; path-- > 1;) {
        add_saturating(&times_ns[path], table_path(table, path).self.time_ns);
        add_saturating(&times_ns[builder->catalog->paths.items[path].parent], times_ns[path]);
        if (needs[path])
            ARRAY_PUSH(&used, (uint32_t)path);
    }
    if (used.count > most)
        qsort_r(used.items, used.count, sizeof *used.items, compare_longer_first, times_ns);
    for (size_t i = most; i < used.count; i++)
        needs[used.items[i]] = PATH_LEFT_OUT;
    free(used.items);
    free(times_ns);
}

static void add_shown_path(struct builder *builder, uint32_t path) {
    struct cost_tree *tree = builder->tree;
    struct span_path place = builder->catalog->paths.items[path];
    uint32_t node = builder->path_nodes[path] =
        path == ROOT_PATH ? ROOT_NODE
                          : cost_tree_add_node(tree, builder->path_nodes[place.parent],
                                               label_of_span(tree->labels, place.name));
    struct path_costs costs = table_path(tree->table, path);
    tree->nodes.items[node].path = path;
    tree->nodes.items[node].count = costs.count;
    struct costs self = self_costs_of_path(&costs);
    add_self(tree, node, &self);
}

// Their node gets the sum of the totals that the outermost ones would have had.
static void add_left_out_path(struct builder *builder, uint32_t path, bool is_outermost) {
    struct cost_tree *tree = builder->tree;
    struct path_costs costs = table_path(tree->table, path);
    struct costs self = self_costs_of_path(&costs);
    uint32_t above = builder->path_nodes[builder->catalog->paths.items[path].parent];
    uint32_t node = is_outermost ? left_out_node(tree, above) : above;
    if (node == NO_ID) {
        node = cost_tree_add_node(tree, above, NO_ID);
        tree->nodes.items[node].path = path;
    } else if (is_outermost) {
        add_saturating(
            &builder->persistent_from_below[tree->nodes.items[node].path],
            saturating_sum(costs.total_persistent_bytes, builder->persistent_from_below[path]));
    } else {
        self.value[METRIC_LATENCY] = 0;
    }
    struct cost_node *all = &tree->nodes.items[node];
    const struct span_path *paths = builder->catalog->paths.items;
    all->count += is_outermost;
    all->height = MAX(all->height, paths[path].depth - paths[all->path].depth);
    builder->path_nodes[path] = node;
    add_self(tree, node, &self);
}

static void add_spans(struct builder *builder, size_t most_spans) {
    size_t count = builder->tree->table->paths.count;
    uint8_t *needs = find_needed_paths(builder);
    if (most_spans)
        leave_out_short_paths(builder, needs, most_spans);
    for (uint32_t path = ROOT_PATH; path < count; path++)
        if (needs[path] == PATH_SHOWN)
            add_shown_path(builder, path);
    for (uint32_t path = ROOT_PATH; path < count; path++)
        if (needs[path] == PATH_LEFT_OUT)
            add_left_out_path(builder, path,
                              needs[builder->catalog->paths.items[path].parent] == PATH_SHOWN);
    free(needs);
}

static uint32_t function_below(struct builder *builder, uint32_t parent, uint32_t label) {
    struct cost_tree *tree = builder->tree;
    const struct cost_node *above = &tree->nodes.items[parent];
    if (above->label == label)
        return parent;
    // Most nodes have one child, and never need the hash table.
    uint32_t child = above->first_child;
    if (child == NO_ID)
        return cost_tree_add_node(tree, parent, label);
    if (tree->nodes.items[child].label == label)
        return child;
    if (tree->nodes.items[child].next_sibling == NO_ID)
        id_map_set(&builder->children, id_pair(parent, tree->nodes.items[child].label), child);
    child = id_map_intern(&builder->children, id_pair(parent, label), tree->nodes.count);
    return child == tree->nodes.count ? cost_tree_add_node(tree, parent, label) : child;
}

// `base` itself if the stack has no frame to show.
static uint32_t place_stack(struct builder *builder, uint32_t base, uint32_t stack) {
    const struct stack_node *stacks = builder->catalog->stacks.items;
    for (; stack != ROOT_STACK && builder->places[stack].base_plus_one != base + 1;
         stack = stacks[stack].parent)
        ARRAY_PUSH(&builder->unplaced, stack);
    uint32_t node = stack == ROOT_STACK ? base : builder->places[stack].node;
    while (builder->unplaced.count) {
        stack = builder->unplaced.items[--builder->unplaced.count];
        struct label_list labels = labels_of_frame(builder->tree->labels, stacks[stack].frame);
        for (size_t i = 0; i < labels.count; i++)
            node = function_below(builder, node, labels.ids[i]);
        builder->places[stack] = (struct stack_place){base + 1, node};
    }
    return node;
}

static void add_site(struct builder *builder, struct site_costs site) {
    struct cost_tree *tree = builder->tree;
    struct costs costs = costs_of_site(&site);
    if (tree->kind != BY_STACK) { // then a deallocation belongs to the span that made it
        costs.value[METRIC_DEALLOCATIONS] = costs.value[METRIC_FREED_BYTES] = 0;
        costs.variance[METRIC_DEALLOCATIONS] = costs.variance[METRIC_FREED_BYTES] = 0;
    }
    if (costs_are_zero(&costs))
        return;
    uint32_t base = builder->path_nodes[site.path], node = base;
    if (tree->kind != BY_SPAN && (node = place_stack(builder, base, site.stack)) == base)
        node = function_below(builder, base, LIBRARY_LABEL);
    if (tree->block_nodes)
        tree->block_nodes[site.stack] = node;
    add_self(tree, node, &costs);
}

// Where the runtime's frames are left out, the function that the program called there stays: time
// in malloc or std::sort is worth a row, though malloc's bytes are not. NO_ID if there is none.
static uint32_t called_runtime_label(struct builder *builder, uint32_t stack) {
    struct labels *labels = builder->tree->labels;
    const struct stack_node *stacks = builder->catalog->stacks.items;
    uint32_t called = NO_ID;
    for (; stack != ROOT_STACK && !labels_of_frame(labels, stacks[stack].frame).count;
         stack = stacks[stack].parent)
        called = stacks[stack].frame;
    if (called == NO_ID || stack == ROOT_STACK)
        return NO_ID;
    struct source_frame source = {.function = analysis_function(labels->analysis, called)};
    bool is_runtime = is_runtime_module(analysis_module_path(labels->analysis, called)) ||
                      is_standard_library_function(source.function, NULL);
    return is_runtime ? label_of_source(labels, &source) : NO_ID; // or the user has skipped it
}

static void add_cpu_site(struct builder *builder, const struct cpu_site *site) {
    uint32_t base = builder->path_nodes[site->path], node = base;
    if (builder->tree->kind != BY_SPAN) {
        node = place_stack(builder, base, site->stack);
        uint32_t called = called_runtime_label(builder, site->stack);
        if (called != NO_ID || node == base)
            node = function_below(builder, node, called != NO_ID ? called : LIBRARY_LABEL);
    }
    if (builder->tree->sample_nodes)
        builder->tree->sample_nodes[site->stack] = node;
    add_self(builder->tree, node, &(struct costs){.value[METRIC_CPU] = site->cpu_ns});
}

// The children's totals are ready. A node that only passes one record up shares it.
static void sum_node(const struct builder *builder, uint32_t id) {
    struct cost_tree *tree = builder->tree;
    struct cost_node *nodes = tree->nodes.items;
    struct cost_node *node = &nodes[id];
    bool is_shared = true;
    node->total = node->self;
    for (uint32_t child = node->first_child; child != NO_ID; child = nodes[child].next_sibling) {
        if (nodes[child].height >= node->height)
            node->height = nodes[child].height + 1;
        if (node->total == NO_COSTS) {
            node->total = nodes[child].total;
            continue;
        }
        if (is_shared)
            node->total = cost_tree_add_record(tree, *node_total(tree, id));
        is_shared = false;
        costs_add(&tree->records.items[node->total], node_total(tree, child));
    }
    if (node->path == NO_ID) {
        node->count = id == ROOT_NODE ? 0 : node_total(tree, id)->value[METRIC_ALLOCATIONS];
        return;
    }
    struct costs total = *node_total(tree, id);
    total.value[METRIC_LATENCY] = node_self(tree, id)->value[METRIC_LATENCY];
    // The variance stays that of all the persistent bytes below, which is an upper bound.
    total.value[METRIC_PERSISTENT_BYTES] =
        saturating_sum(node_path_costs(tree, id).total_persistent_bytes,
                       builder->persistent_from_below[node->path]);
    if (!is_shared)
        tree->records.items[node->total] = total;
    else if (memcmp(total.value, node_total(tree, id)->value, sizeof total.value) != 0)
        node->total = cost_tree_add_record(tree, total);
}

struct cost_tree *cost_tree_build(struct analysis *analysis, const struct cost_table *table,
                                  const struct tree_settings *settings) {
    struct labels *labels = labels_create(analysis, settings->blame, settings->with_lines);
    labels->hides_wrappers = settings->hides_wrappers;
    struct cost_tree *tree = cost_tree_create(settings->kind, table, labels);
    struct builder builder = {
        .tree = tree,
        .catalog = analysis->catalog,
        .path_nodes = xcalloc(table->paths.count, sizeof *builder.path_nodes),
        .persistent_from_below = xcalloc(table->paths.count, sizeof(uint64_t)),
        .places = xcalloc(analysis->catalog->stacks.count, sizeof *builder.places),
    };
    if (settings->notes_stacks) {
        tree->block_nodes = xcalloc(analysis->catalog->stacks.count, sizeof(uint32_t));
        tree->sample_nodes = xcalloc(analysis->catalog->stacks.count, sizeof(uint32_t));
    }
    if (tree->kind != BY_STACK)
        add_spans(&builder, settings->most_spans);
    for (size_t i = 0; i < table->sites.count; i++)
        add_site(&builder, table_site(table, i));
    for (size_t i = 0; i < table->cpu_sites.count; i++)
        add_cpu_site(&builder, &table->cpu_sites.items[i]);
    id_map_release(&builder.children);
    free(builder.path_nodes);
    free(builder.places);
    free(builder.unplaced.items);
    for (uint32_t node = tree->nodes.count; node-- > 0;)
        sum_node(&builder, node);
    free(builder.persistent_from_below);
    return tree;
}

void cost_tree_destroy(struct cost_tree *tree) {
    if (!tree)
        return;
    if (tree->release_expansion)
        tree->release_expansion(tree);
    else
        labels_destroy(tree->labels);
    free(tree->block_nodes);
    free(tree->sample_nodes);
    free(tree->nodes.items);
    free(tree->records.items);
    free(tree);
}

uint32_t cost_tree_first_child(struct cost_tree *tree, uint32_t node) {
    if (tree->expand)
        tree->expand(tree, node);
    return tree->nodes.items[node].first_child;
}

const char *cost_tree_step(const void *tree, uint32_t *node) {
    const char *name = node_label(tree, *node)->name;
    *node = ((const struct cost_tree *)tree)->nodes.items[*node].parent;
    return name;
}

struct path_costs node_path_costs(const struct cost_tree *tree, uint32_t node) {
    uint32_t path = tree->nodes.items[node].path;
    return path == NO_ID ? (struct path_costs){0} : table_path(tree->table, path);
}
