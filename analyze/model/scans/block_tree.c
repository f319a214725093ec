#include "analyze/model/scans/block_tree.h"

#include "analyze/model/scans/dominators.h"
#include "analyze/model/scans/nearest_roots.h"

// Nodes are found again through a table that forgets on a collision. An exact one would take as
// much memory as the nodes, just when there are too many of them for merging to help.
enum { MOST_REMEMBERED_NODES = 1 << 20 };

struct builder {
    struct roots *roots;
    struct rooted_graph graph;
    block_tree nodes;
    uint32_t *remembered;
    size_t remembered_count; // a power of two
    struct sharers *sharers; // found when they are first needed
    struct id_map shared_nodes;
};

static uint32_t add_root(struct builder *builder, uint32_t root) {
    ARRAY_PUSH(&builder->nodes, (struct block_node){.parent = NO_ID, .root = root});
    return (uint32_t)builder->nodes.count - 1;
}

static uint32_t node_of_sharers(struct builder *builder, uint32_t block) {
    if (!builder->sharers)
        builder->sharers = find_sharers(&builder->graph);
    struct sharers sharers = builder->sharers[block];
    uint32_t next = (uint32_t)builder->nodes.count;
    uint32_t node =
        id_map_intern(&builder->shared_nodes, id_pair(sharers.nearest, sharers.other), next);
    const struct root_vertex *roots = builder->graph.roots.items;
    if (node == next)
        add_root(builder,
                 shared_root(builder->roots, roots[sharers.nearest - 1].id,
                             sharers.other == MANY_SHARERS ? NO_ID : roots[sharers.other - 1].id));
    return node;
}

static bool has_origin(const struct block_node *node, uint32_t stack, uint32_t path) {
    return node->parent != NO_ID && node->stack == stack && node->path == path;
}

static uint32_t node_below(struct builder *builder, uint32_t parent, uint32_t stack,
                           uint32_t path) {
    const struct block_node *nodes = builder->nodes.items;
    if (has_origin(&nodes[parent], stack, path))
        return parent;
    uint64_t hash = (id_pair(parent, stack) * 0x9e3779b97f4a7c15U + path) * 0xd6e8feb86659fd93U;
    uint32_t *slot = &builder->remembered[hash >> 40 & (builder->remembered_count - 1)];
    if (nodes[*slot].parent != parent || !has_origin(&nodes[*slot], stack, path)) {
        *slot = (uint32_t)builder->nodes.count;
        ARRAY_PUSH(&builder->nodes,
                   (struct block_node){.parent = parent, .stack = stack, .path = path});
    }
    return *slot;
}

// A sampled block stands for a fraction of blocks. Rounding by its address keeps sums unbiased, and
// gives it the same weight in every scan.
static void add_weight(struct block_node *node, const struct heap_graph *heap,
                       const struct graph_block *block) {
    uint64_t blocks = 1, bytes = block->size_bytes;
    if (heap->sample_interval_bytes) {
        double count = graph_block_count(heap, block);
        double dither = (double)(block->address * 0x9e3779b97f4a7c15U >> 40) * 0x1p-24;
        blocks = (uint64_t)fmin(count + dither, 0x1p62);
        bytes = (uint64_t)fmin(count * (double)bytes + dither, 0x1p62);
        node->bytes_variance += (float)((double)bytes * (count - 1) * (double)block->size_bytes);
    }
    add_saturating(&node->bytes, bytes);
    add_saturating(&node->blocks, blocks);
}

PREFETCHER prefetch_block(const struct builder *builder, uint32_t vertex) {
    if (!is_block(&builder->graph, vertex))
        return;
    __builtin_prefetch(&builder->graph.heap->blocks[vertex].stack);
    if (builder->sharers)
        __builtin_prefetch(&builder->sharers[vertex]);
}

static block_tree build(struct roots *roots, const struct heap_graph *heap,
                        enum block_parents parents) {
    struct builder builder = {roots, roots_of_heap(roots, heap), .remembered_count = 1};
    const struct rooted_graph *graph = &builder.graph;
    struct vertex_tree tree =
        parents == BY_DOMINATOR ? find_dominators(graph) : find_shortest_chains(graph);
    builder.nodes.items =
        array_reserve(NULL, &builder.nodes.capacity, graph->roots.count, sizeof(struct block_node));
    while (builder.remembered_count < tree.count &&
           builder.remembered_count < MOST_REMEMBERED_NODES)
        builder.remembered_count *= 2;
    builder.remembered = xcalloc(builder.remembered_count, sizeof *builder.remembered);

    uint32_t *nodes = tree.parents; // each position's parent gives way to its node
    for (uint32_t at = 1; at < tree.count; at++) {
        if (at + 2 * LOOK_AHEAD < tree.count)
            prefetch_block(&builder, tree.vertices[at + 2 * LOOK_AHEAD]);
        uint32_t vertex = tree.vertices[at];
        if (!is_block(graph, vertex)) {
            nodes[at] = add_root(&builder, root_at(graph, vertex)->id);
            continue;
        }
        const struct graph_block *block = &heap->blocks[vertex];
        uint32_t parent =
            tree.parents[at] ? nodes[tree.parents[at]] : node_of_sharers(&builder, vertex);
        nodes[at] = node_below(&builder, parent, block->stack,
                               parents == BY_DOMINATOR ? ROOT_PATH : block->path);
        if (block->is_counted)
            add_weight(&builder.nodes.items[nodes[at]], heap, block);
    }
    vertex_tree_release(&tree);
    rooted_graph_release(&builder.graph);
    id_map_release(&builder.shared_nodes);
    free(builder.sharers);
    free(builder.remembered);
    return builder.nodes;
}

block_tree block_tree_of_scan(struct analysis *analysis, struct roots *roots,
                              enum block_parents parents) {
    struct heap_graph *heap = replay_heap_graph(analysis->replay);
    if (!heap)
        return (block_tree){0};
    block_tree tree = build(roots, heap, parents);
    heap_graph_drop(heap);
    return tree;
}
