#include "analyze/model/scans/nearest_roots.h"

static uint32_t end_of_rank(const struct rooted_graph *graph, uint32_t first) {
    uint32_t end = first;
    while (end < graph->roots.count &&
           graph->roots.items[end].rank == graph->roots.items[first].rank)
        end++;
    return end;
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

struct arrival {
    uint32_t vertex;
    uint32_t root;
};

typedef ARRAY(struct arrival) arrivals;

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

struct sharers *find_sharers(const struct rooted_graph *graph) {
    struct sharers *sharers = xcalloc(graph->heap->block_count, sizeof *sharers);
    arrivals now = {0}, next = {0};
    for (uint32_t root = 0; root < graph->roots.count;) {
        uint32_t first_of_rank = root + 1;
        for (uint32_t end = end_of_rank(graph, root); root < end; root++)
            ARRAY_PUSH(&now, (struct arrival){graph->heap->block_count + root, root + 1});
        while (now.count) {
            for (const struct arrival *at = now.items; at < now.items + now.count; at++) {
                struct vertex_list edges = successors(graph, at->vertex);
                for (uint32_t i = 0; i < edges.count; i++)
                    if (add_sharer(&sharers[edges.items[i]], at->root, first_of_rank))
                        ARRAY_PUSH(&next, (struct arrival){edges.items[i], at->root});
            }
            arrivals done = now;
            now = next;
            next = done;
            next.count = 0;
        }
    }
    free(now.items);
    free(next.items);
    return sharers;
}
