#include "analyze/model/scans/holders.h"

struct amount {
    uint64_t bytes;
    uint64_t blocks;
    double bytes_variance;
};

// Node 0 is above the roots, and a parent comes before its children.
struct folded_node {
    uint32_t parent;
    uint32_t label;
    uint32_t depth; // in sites
    struct amount amounts[COMPARED_SCANS];
};

struct folder {
    struct holders *holders;
    struct labels *labels;
    struct string_table label_keys;
    ARRAY(uint32_t) stack_labels; // 0 until it is known
    uint32_t depth_limit;
    ARRAY(struct folded_node) nodes;
    struct id_map children;
};

struct holders *holders_create(struct site_namer *namer, uint32_t pid) {
    struct analysis *analysis = namer->analysis;
    struct holders *holders = xcalloc(1, sizeof *holders);
    *holders = (struct holders){analysis, choose_scans(analysis->trace, pid),
                                .roots = roots_create(analysis), .namer = namer, .wanted_pid = pid};
    return holders;
}

void holders_destroy(struct holders *holders) {
    if (!holders)
        return;
    for (size_t i = 0; i < COMPARED_SCANS; i++)
        free(holders->blocks[i].items);
    cost_tree_destroy(holders->tree);
    roots_destroy(holders->roots);
    string_table_release(&holders->texts);
    free(holders->label_kinds.items);
    free(holders->choice.scans.items);
    free(holders);
}

const char *holder_kind(const struct holders *holders, uint32_t node) {
    return holders->label_kinds.items[holders->tree->nodes.items[node].label];
}

// Texts are interned, so their addresses tell labels apart.
static uint32_t intern_label(struct folder *folder, struct label label, const char *kind,
                             uint32_t root) {
    uint64_t key[] = {(uintptr_t)label.name, (uintptr_t)label.file, id_pair(root, label.line)};
    size_t known = folder->label_keys.strings.count;
    uint32_t number = string_intern_bytes(&folder->label_keys, key, sizeof key);
    uint32_t id = (uint32_t)(folder->labels->all.count - known) + number;
    if (number == known) {
        label.without_line = id;
        ARRAY_PUSH(&folder->labels->all, label);
        *ARRAY_AT(&folder->holders->label_kinds, id) = kind;
    }
    return id;
}

static const char *within(struct holders *holders, const char *container, const char *function) {
    if (!container)
        return function;
    char *text = xasprintf("%s in %s", container, function);
    uint32_t id = string_intern(&holders->texts, text);
    free(text);
    return string_text(&holders->texts, id);
}

static uint32_t label_of_stack(struct folder *folder, uint32_t stack) {
    uint32_t *id = ARRAY_AT(&folder->stack_labels, stack);
    if (!*id) {
        struct holders *holders = folder->holders;
        struct named_site site = name_site(holders->namer, stack);
        const struct function *function = site.source.function;
        struct label label = {LABEL_FUNCTION,
                              .name = within(holders, site.container, function->name),
                              .short_name = within(holders, site.container, function->short_name),
                              .file = site.source.file,
                              .line = site.source.line,
                              .is_offset = !function->is_named,
                              .function = function};
        *id = intern_label(folder, label, "site", NO_ID);
    }
    return *id;
}

static uint32_t label_of_root(struct folder *folder, uint32_t root) {
    struct root_name name = name_root(folder->holders->roots, root);
    struct label label = {LABEL_FUNCTION, .name = name.text, .short_name = name.text,
                          .file = name.file, .line = name.line};
    return intern_label(folder, label, name.kind, root);
}

static bool is_on_path(const struct folder *folder, uint32_t node, uint32_t label) {
    for (; node; node = folder->nodes.items[node].parent)
        if (folder->nodes.items[node].label == label)
            return true;
    return false;
}

static uint32_t node_below(struct folder *folder, uint32_t parent, uint32_t label) {
    uint32_t node = id_map_find(&folder->children, id_pair(parent, label));
    if (node != NO_ID)
        return node;
    if (is_on_path(folder, parent, label))
        return parent;
    uint32_t depth = parent ? folder->nodes.items[parent].depth + 1 : 0;
    if (depth > folder->depth_limit) {
        folder->holders->cut_depth = folder->depth_limit;
        return parent;
    }
    node = (uint32_t)folder->nodes.count;
    ARRAY_PUSH(&folder->nodes, (struct folded_node){parent, label, .depth = depth});
    id_map_set(&folder->children, id_pair(parent, label), node);
    return node;
}

static void add_amount(struct amount *sum, struct amount part) {
    add_saturating(&sum->bytes, part.bytes);
    add_saturating(&sum->blocks, part.blocks);
    sum->bytes_variance += part.bytes_variance;
}

// A root that retains nothing gets no name, which would cost debug information.
static bool *find_needed(const block_tree *blocks) {
    bool *is_needed = xcalloc(blocks->count, sizeof *is_needed);
    for (size_t id = blocks->count; id-- > 0;) {
        const struct block_node *node = &blocks->items[id];
        is_needed[id] |= node->blocks != 0;
        if (node->parent != NO_ID)
            is_needed[node->parent] |= is_needed[id];
    }
    return is_needed;
}

// False if there are too many nodes.
static bool fold_scan(struct folder *folder, size_t scan) {
    const block_tree *blocks = &folder->holders->blocks[scan];
    bool *is_needed = find_needed(blocks);
    uint32_t *folded = xcalloc(blocks->count, sizeof *folded);
    bool fits = true;
    for (size_t id = 0; fits && id < blocks->count; id++) {
        const struct block_node *node = &blocks->items[id];
        if (!is_needed[id])
            continue;
        folded[id] =
            node->parent == NO_ID
                ? node_below(folder, 0, label_of_root(folder, node->root))
                : node_below(folder, folded[node->parent], label_of_stack(folder, node->stack));
        add_amount(&folder->nodes.items[folded[id]].amounts[scan],
                   (struct amount){node->bytes, node->blocks, node->bytes_variance});
        fits = folder->nodes.count <= MAX_HOLDER_NODES || folder->depth_limit == 1;
    }
    free(folded);
    free(is_needed);
    return fits;
}

static void fold(struct folder *folder) {
    for (folder->depth_limit = MAX_HOLDER_DEPTH;; folder->depth_limit /= 2) {
        folder->nodes.count = 0;
        ARRAY_PUSH(&folder->nodes, (struct folded_node){.parent = NO_ID});
        bool fits = fold_scan(folder, SHOWN_SCAN) && fold_scan(folder, EARLIER_SCAN);
        id_map_release(&folder->children);
        if (fits)
            return;
    }
}

static uint64_t excess(uint64_t value, uint64_t other) {
    return value > other ? value - other : 0;
}

static struct costs costs_of(const struct folded_node *node, bool is_compared) {
    const struct amount *now = &node->amounts[SHOWN_SCAN];
    const struct amount *before = is_compared ? &node->amounts[EARLIER_SCAN] : now;
    return (struct costs){
        .value = {[RETAINED_BYTES] = now->bytes,
                  [RETAINED_BLOCKS] = now->blocks,
                  [GAINED_BYTES] = excess(now->bytes, before->bytes),
                  [GAINED_BLOCKS] = excess(now->blocks, before->blocks),
                  [SHED_BYTES] = excess(before->bytes, now->bytes),
                  [SHED_BLOCKS] = excess(before->blocks, now->blocks)},
        .variance[RETAINED_BYTES] = now->bytes_variance,
    };
}

static struct cost_tree *as_cost_tree(struct folder *folder) {
    struct folded_node *nodes = folder->nodes.items;
    struct cost_tree *tree = cost_tree_create(BY_STACK, NULL, folder->labels);
    for (size_t id = 1; id < folder->nodes.count; id++)
        cost_tree_add_node(tree, nodes[id].parent, nodes[id].label);
    for (size_t id = folder->nodes.count; id-- > 0;) {
        struct cost_node *node = &tree->nodes.items[id];
        node->total =
            cost_tree_add_record(tree, costs_of(&nodes[id], folder->holders->choice.earlier));
        if (id == ROOT_NODE)
            break;
        for (size_t scan = 0; scan < COMPARED_SCANS; scan++)
            add_amount(&nodes[node->parent].amounts[scan], nodes[id].amounts[scan]);
        if (node->height >= tree->nodes.items[node->parent].height)
            tree->nodes.items[node->parent].height = node->height + 1;
    }
    return tree;
}

static void take_scan(void *context, const struct trace_scan *scan) {
    struct holders *holders = context;
    if (scan == holders->choice.shown || scan == holders->choice.earlier)
        holders->blocks[scan == holders->choice.shown ? SHOWN_SCAN : EARLIER_SCAN] =
            block_tree_of_scan(holders->analysis, holders->roots, BY_DOMINATOR);
}

static void finish(void *context) {
    struct holders *holders = context;
    if (!holders->blocks[EARLIER_SCAN].count)
        holders->choice.earlier = NULL;
    if (!holders->blocks[SHOWN_SCAN].count)
        return;
    struct folder folder = {holders, .labels = labels_create(holders->analysis, NULL, true)};
    fold(&folder);
    holders->tree = as_cost_tree(&folder);
    for (size_t i = 0; i < COMPARED_SCANS; i++) {
        free(holders->blocks[i].items);
        holders->blocks[i] = (block_tree){0};
    }
    string_table_release(&folder.label_keys);
    free(folder.stack_labels.items);
    free(folder.nodes.items);
}

// The scan that was to be shown may now be the earlier one.
static void choose_again(void *context) {
    struct holders *holders = context;
    struct scan_choice old = holders->choice;
    holders->choice = choose_scans(holders->analysis->trace, holders->wanted_pid);
    free(old.scans.items);
    if (holders->choice.shown == old.shown)
        return;
    ARRAY_RELEASE(&holders->blocks[EARLIER_SCAN]);
    if (holders->choice.earlier == old.shown)
        holders->blocks[EARLIER_SCAN] = holders->blocks[SHOWN_SCAN];
    else
        free(holders->blocks[SHOWN_SCAN].items);
    holders->blocks[SHOWN_SCAN] = (block_tree){0};
}

struct model holders_model(struct holders *holders) {
    return (struct model){
        {.context = holders, .on_scan = take_scan, .on_trace_growth = choose_again},
        .finish = finish};
}
