// A process's heap at the instant of a scan: its live blocks, the pointers between them, and the
// pointers to them from roots. A pointer into a block counts as one to it. It takes 30 bytes a
// block and 4 a pointer.
#ifndef ANALYZE_REPLAY_HEAP_GRAPH_H
#define ANALYZE_REPLAY_HEAP_GRAPH_H

#include "analyze/read/scans.h"

#include <math.h>

struct graph_block {
    uint64_t address;
    uint64_t size_bytes : 61; // as requested; in a sampled process it stands for more
    uint64_t is_counted : 1;  // this process allocated it, and the replay's options chose it
    uint64_t is_inherited : 1;
    uint64_t is_out_of_sight : 1; // the scan did not look for pointers to it, so it counts as held
    uint32_t stack;
    uint32_t path;
};

// From the most telling to the least.
enum root_kind {
    ROOT_IN_GLOBAL,       // `owner` is a module of the catalog, and `place` an address in its file
    ROOT_IN_THREAD_LOCAL, // `owner` is a module, and `place` the value of its TLS symbol; or
                          // UNKNOWN_MODULE, when the variable cannot be told
    ROOT_IN_MAPPING,      // `owner` is the stack that called mmap, or UNKNOWN_STACK
    ROOT_IN_STACK,        // `owner` is the thread's kernel id
    ROOT_IN_REGISTER,     // likewise
    ROOT_IN_UNKNOWN,      // memory that may be a block which was not recorded
};

struct root_pointer {
    uint64_t place;
    uint32_t owner;
    uint32_t block; // an index into `blocks`
    enum root_kind kind;
};

struct heap_graph {
    const struct trace_scan *scan;
    bool knows_all_blocks; // false if the process was sampled, or had blocks that were not recorded
    uint32_t block_count;
    struct graph_block *blocks; // by address
    // Block i points to the blocks edges[first_edge[i]] up to edges[first_edge[i + 1]]. An edge may
    // be repeated; none leads from a block to itself.
    uint32_t *first_edge;
    uint32_t *edges;
    ARRAY(struct root_pointer) roots;
    uint64_t sample_interval_bytes; // 0 if every block was recorded

    struct block_index *index; // the rest is private
    unsigned users;
};

// How many blocks one stands for, on average.
static inline double graph_block_count(const struct heap_graph *graph,
                                       const struct graph_block *block) {
    double size_bytes = fmax((double)block->size_bytes, 1),
           interval = (double)graph->sample_interval_bytes;
    return interval ? -1 / expm1(-size_bytes / interval) : 1;
}

struct replay;

// For on_scan: the graph of that scan, which all listeners share. The caller must drop it, and may
// keep it until then. NULL if the scan has no pointers, or is damaged.
struct heap_graph *replay_heap_graph(struct replay *replay);
void heap_graph_drop(struct heap_graph *graph); // takes NULL

// The index of the block that holds the address, or NO_ID.
uint32_t heap_graph_find(const struct heap_graph *graph, uint64_t address);

#endif
