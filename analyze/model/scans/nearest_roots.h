// The roots from which the fewest pointers lead to each block.
#ifndef ANALYZE_MODEL_SCANS_NEAREST_ROOTS_H
#define ANALYZE_MODEL_SCANS_NEAREST_ROOTS_H

#include "analyze/model/scans/rooted_graph.h"

// Each block stands below its neighbour on a shortest chain. Those that no root reaches are absent.
struct vertex_tree find_shortest_chains(const struct rooted_graph *graph);

enum { NO_SHARER = 0, MANY_SHARERS = UINT32_MAX };

// The roots that reach a block, as indices into the graph's roots, plus one.
struct sharers {
    uint32_t nearest;
    uint32_t other; // if there is one; MANY_SHARERS if there are more
};

// By block. The caller frees it.
struct sharers *find_sharers(const struct rooted_graph *graph);

#endif
