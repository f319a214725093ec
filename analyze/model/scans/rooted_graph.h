// A heap's graph in which each root is a vertex too, and the trees that are drawn from it.
//
// Roots have ranks. A block belongs to the first rank that reaches it, and pointers to it from
// later ranks do not count. So a stale word on a stack takes nothing away from a variable.
#ifndef ANALYZE_MODEL_SCANS_ROOTED_GRAPH_H
#define ANALYZE_MODEL_SCANS_ROOTED_GRAPH_H

#include "analyze/replay/heap_graph.h"
#include "analyze/support/id_map.h"

struct root_vertex {
    uint32_t id; // of the caller's choice
    uint32_t rank;
    uint32_t first_edge; // these two are of `root_edges`
    uint32_t edge_count;
};

// The vertices are the heap's blocks, and then the roots.
struct rooted_graph {
    const struct heap_graph *heap;
    ARRAY(struct root_vertex) roots; // by rank
    uint32_t *root_edges;
};

struct vertex_list {
    const uint32_t *items;
    uint32_t count;
};

static inline bool is_block(const struct rooted_graph *graph, uint32_t vertex) {
    return vertex < graph->heap->block_count;
}

static inline const struct root_vertex *root_at(const struct rooted_graph *graph, uint32_t vertex) {
    return &graph->roots.items[vertex - graph->heap->block_count];
}

static inline struct vertex_list successors(const struct rooted_graph *graph, uint32_t vertex) {
    if (!is_block(graph, vertex)) {
        const struct root_vertex *root = root_at(graph, vertex);
        return (struct vertex_list){graph->root_edges + root->first_edge, root->edge_count};
    }
    const uint32_t *first = &graph->heap->first_edge[vertex];
    return (struct vertex_list){graph->heap->edges + first[0], first[1] - first[0]};
}

// A walk over a large heap spends its time waiting for memory. It takes two loads, one after the
// other, to get at a block's edges, so a walk asks for each of them some steps before it needs it.
enum { LOOK_AHEAD = 8 };
// gcc drops the call of a function that only prefetches.
#define PREFETCHER static inline __attribute__((always_inline)) void

PREFETCHER prefetch_first_edge(const struct rooted_graph *graph, uint32_t vertex) {
    if (is_block(graph, vertex))
        __builtin_prefetch(&graph->heap->first_edge[vertex]);
}

PREFETCHER prefetch_edges(const struct rooted_graph *graph, uint32_t vertex) {
    __builtin_prefetch(successors(graph, vertex).items);
}

static inline void rooted_graph_release(struct rooted_graph *graph) {
    free(graph->roots.items);
    free(graph->root_edges);
}

// Position 0 stands above all roots, and has no vertex. A parent comes before its children.
struct vertex_tree {
    uint32_t count;
    uint32_t *vertices; // by position
    uint32_t *parents;  // positions
};

static inline void vertex_tree_release(struct vertex_tree *tree) {
    free(tree->vertices);
    free(tree->parents);
}

#endif
