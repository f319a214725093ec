// Gives ids to pairs of small numbers, such as a stack and a span path. It is made for a first
// number that mostly comes with the same second as last time, and for pairs that have a number to
// themselves: neither needs a hash table. All zero is an empty index.
#ifndef ANALYZE_SUPPORT_PAIR_INDEX_H
#define ANALYZE_SUPPORT_PAIR_INDEX_H

#include "analyze/support/id_map.h"
#include "analyze/support/memory.h"

struct pair_slot {
    uint32_t other;       // number of the pair
    uint32_t id_plus_one; // 0 in an empty slot
};

struct pair_index {
    uint32_t count;

    ARRAY(struct pair_slot) latest;    // the rest is private; this is by the first number
    ARRAY(struct pair_slot) by_second; // one of the pairs that have left `latest`
    ARRAY(struct id_map) others;       // the rest of those, divided by the second for locality
};

// NO_ID if the pair has none.
uint32_t pair_find(const struct pair_index *index, uint32_t first, uint32_t second);
uint32_t pair_intern_slowly(struct pair_index *index, uint32_t first, uint32_t second);
void pair_index_release(struct pair_index *index);

// The id of the pair that was last interned with this first number, or NO_ID.
HOT_INLINE uint32_t pair_latest(const struct pair_index *index, uint32_t first) {
    return first < index->latest.count ? index->latest.items[first].id_plus_one - 1 : NO_ID;
}

// A new pair gets the next id, from 0.
HOT_INLINE uint32_t pair_intern(struct pair_index *index, uint32_t first, uint32_t second) {
    uint32_t id = pair_latest(index, first);
    return __builtin_expect(id != NO_ID && index->latest.items[first].other == second, 1)
               ? id
               : pair_intern_slowly(index, first, second);
}

#endif
