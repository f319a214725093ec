// Address ranges that may overlap, sorted once and then searched. All zero is an empty index.
#ifndef ANALYZE_SYMBOLS_RANGE_INDEX_H
#define ANALYZE_SYMBOLS_RANGE_INDEX_H

#include "analyze/support/id_map.h"
#include "analyze/support/memory.h"

struct address_range {
    uint64_t start;
    uint64_t end;
    uint64_t reach; // the greatest end of this range and those before it
    uint32_t id;
    uint32_t rank;
};

struct range_index {
    ARRAY(struct address_range) ranges;
};

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t id,
                     uint32_t rank);
// Call it between the last addition and the first search.
void range_index_sort(struct range_index *index);
// The id of the highest-ranked range that holds the address, or NO_ID.
uint32_t range_index_find(const struct range_index *index, uint64_t address);
// The same range itself, or NULL.
const struct address_range *range_index_find_range(const struct range_index *index,
                                                   uint64_t address);
void range_index_release(struct range_index *index);

#endif
