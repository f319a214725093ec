// Sorts a graph's blocks by address, and finds the one at an address, each in about constant time a
// block. Addresses are cut into zones, and each zone into buckets of about two blocks.
#ifndef ANALYZE_REPLAY_BLOCK_INDEX_H
#define ANALYZE_REPLAY_BLOCK_INDEX_H

#include "analyze/replay/heap_graph.h"

// Replaces the array with a sorted one.
void sort_graph_blocks(struct graph_block **blocks, uint32_t count);

// The blocks must be sorted, and outlive the index.
struct block_index *block_index_create(const struct graph_block *blocks, uint32_t count);
void block_index_destroy(struct block_index *index); // takes NULL

// The last block that starts at or before the address, or NO_ID.
uint32_t block_index_find(const struct block_index *index, uint64_t address);
// The same for many, whose cache misses then overlap.
void block_index_find_all(const struct block_index *index, const uint64_t *addresses,
                          uint32_t *found, size_t count);

#endif
