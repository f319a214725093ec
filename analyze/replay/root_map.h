// Says what a word outside every block is a part of: a variable, a stack, a mapping, or nothing.
#ifndef ANALYZE_REPLAY_ROOT_MAP_H
#define ANALYZE_REPLAY_ROOT_MAP_H

#include "analyze/read/scan_contents.h"
#include "analyze/replay/heap_graph.h"
#include "analyze/replay/state.h"

struct root_area {
    uint64_t start, end;
    enum root_kind kind;
    uint32_t owner;
    uint64_t bias; // what is taken from an address to make it a place
};

// Sorted by start before the first question.
struct root_areas {
    ARRAY(struct root_area) list;
    size_t next;
};

struct root_map {
    const struct process_state *process;
    bool knows_all_blocks;
    // In the order in which they are asked. Add to the first before root_map_prepare.
    struct root_areas hidden_blocks, variables, thread_locals, stacks, allocators, heaps;
};

void root_map_prepare(struct root_map *map, struct catalog *catalog,
                      const struct scan_layout *layout);
// For rising addresses. False if the word is no root. It does not set the block.
bool root_map_find(struct root_map *map, uint64_t address, struct root_pointer *root);
void root_map_release(struct root_map *map);

#endif
