#include "analyze/model/scans/nearest_roots.h"

static uint32_t end_of_rank(const struct rooted_graph *graph, uint32_t first) {
    uint32_t end = first;
    while (end < graph->roots.count &&
           graph->roots.items[end].rank == graph->roots.items[first].rank)
        end++;
    return end;
}

// For a breadth-first walk that has `count` vertices waiting, and a mark for each block.
PREFETCHER look_ahead(const struct rooted_graph *graph, const uint32_t *waiting, size_t count,
                      const void *marks, size_t mark_bytes) {
    if (count <= (size_t)3 * LOOK_AHEAD)
        return;
    prefetch_first_edge(graph, waiting[(size_t)3 * LOOK_AHEAD]);
    prefetch_edges(graph, waiting[(size_t)2 * LOOK_AHEAD]);
    struct vertex_list edges = successors(graph, waiting[LOOK_AHEAD]);
    for (uint32_t i = 0; i < edges.count && i < LOOK_AHEAD; i++)
        __builtin_prefetch((const char *)marks + edges.items[i] * mark_bytes);
}

static void append(struct vertex_tree *tree, uint32_t vertex, uint32_t parent) {
    tree->vertices[tree->count] = vertex;
    tree->parents[tree->count++] = parent;
}

struct vertex_tree find_shortest_chains(const struct rooted_graph *graph) {
    uint32_t block_count = graph->heap->block_count;
    size_t most = 1 + (size_t)block_count + graph->roots.count;
    struct vertex_tree tree = {1, xcalloc(most, sizeof(uint32_t)), xcalloc(most, sizeof(uint32_t))};
    bool *is_reached = xcalloc(block_count, sizeof *is_reached);
    for (uint32_t root = 0, at = 1; root < graph->roots.count;) {
        for (uint32_t end = end_of_rank(graph, root); root < end; root++)
            append(&tree, block_count + root, 0);
        for (; at < tree.count; at++) {
            look_ahead(graph, tree.vertices + at, tree.count - at, is_reached, sizeof *is_reached);
            struct vertex_list edges = successors(graph, tree.vertices[at]);
            for (uint32_t i = 0; i < edges.count; i++) {
                if (!is_reached[edges.items[i]])
                    append(&tree, edges.items[i], at);
                is_reached[edges.items[i]] = true;
            }
        }
    }
    free(is_reached);
    return tree;
}

// The vertices that roots have just reached.
struct arrivals {
    ARRAY(uint32_t) vertices;
    ARRAY(uint32_t) roots;
};

static void add_arrival(struct arrivals *arrivals, uint32_t vertex, uint32_t root) {
    ARRAY_PUSH(&arrivals->vertices, vertex);
    ARRAY_PUSH(&arrivals->roots, root);
}

// True if it is news to the blocks beyond, which happens to a block three times at most.
static bool add_sharer(struct sharers *sharers, uint32_t root, uint32_t first_of_rank) {
    if (sharers->nearest == NO_SHARER) {
        sharers->nearest = root;
        return true;
    }
    if (sharers->nearest < first_of_rank || sharers->nearest == root || sharers->other == root ||
        sharers->other == MANY_SHARERS)
        return false;
    sharers->other = sharers->other == NO_SHARER ? root : MANY_SHARERS;
    return true;
}

static void spread(const struct rooted_graph *graph, struct sharers *sharers,
                   uint32_t first_of_rank, struct arrivals *now, struct arrivals *next) {
    size_t count = now->vertices.count;
    for (size_t at = 0; at < count; at++) {
        look_ahead(graph, now->vertices.items + at, count - at, sharers, sizeof *sharers);
        struct vertex_list edges = successors(graph, now->vertices.items[at]);
        for (uint32_t i = 0; i < edges.count; i++)
            if (add_sharer(&sharers[edges.items[i]], now->roots.items[at], first_of_rank))
                add_arrival(next, edges.items[i], now->roots.items[at]);
    }
    now->vertices.count = now->roots.count = 0;
}

struct sharers *find_sharers(const struct rooted_graph *graph) {
    struct sharers *sharers = xcalloc(graph->heap->block_count, sizeof *sharers);
    struct arrivals steps[2] = {0};
    for (uint32_t root = 0; root < graph->roots.count;) {
        uint32_t first_of_rank = root + 1;
        for (uint32_t end = end_of_rank(graph, root); root < end; root++)
            add_arrival(&steps[0], graph->heap->block_count + root, root + 1);
        for (size_t now = 0; steps[now].vertices.count; now = !now)
            spread(graph, sharers, first_of_rank, &steps[now], &steps[!now]);
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        free(steps[i].vertices.items);
        free(steps[i].roots.items);
    }
    return sharers;
}
