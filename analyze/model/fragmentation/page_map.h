// How full each page of one process's heap is. Only the pages at a block's two ends are kept, since
// those between are full: memory follows the pages that were ever used, whatever the blocks' number
// or size.
#ifndef ANALYZE_MODEL_FRAGMENTATION_PAGE_MAP_H
#define ANALYZE_MODEL_FRAGMENTATION_PAGE_MAP_H

#include "analyze/read/trace.h"
#include "analyze/replay/listener.h"

struct page_map {
    uint64_t unused_bytes; // in the pages that hold any block
    // If set, a page starts as full as it is there when this map first meets it.
    const struct page_map *parent;

    unsigned page_bits; // the rest is private
    struct id_map indexes;
    ARRAY(struct page) pages;
};

// A block's part of the unused bytes of its pages.
struct pinned {
    uint64_t bytes;
    uint64_t sparse_bytes; // those in pages that are at most a quarter full
};

void page_map_init(struct page_map *map, const struct trace_process *process);
void page_map_release(struct page_map *map);

void page_map_add(struct page_map *map, uint64_t address, uint64_t size_bytes);
void page_map_remove(struct page_map *map, uint64_t address, uint64_t size_bytes);
// Once the map has stopped changing, call it once for each block. A page's unused bytes are divided
// by how much of the page each block takes, and the parts add up exactly.
struct pinned page_map_take_share(struct page_map *map, uint64_t address, uint64_t size_bytes);

#endif
