// In a sampled process, nearly every free is of no interest. This filter, by a hash of the block,
// tells the hook which ones may be. Takes no lock.
#ifndef COLLECTOR_STATE_FREE_FILTER_H
#define COLLECTOR_STATE_FREE_FILTER_H

#include "collector/system/compiler.h"

enum { FREE_FILTER_BITS = 16 };

// How many blocks of interest have each hash. A count that reaches the maximum stays there.
extern HIDDEN uint8_t free_filter[1 << FREE_FILTER_BITS];

void free_filter_add(const void *block);
void free_filter_remove(const void *block);
// Adds the address for good.
void free_filter_pin(const void *block);
// Removes all that is not pinned.
void free_filter_clear(void);

// About the address over 16, so neighbouring blocks share a cache line of the filter, which leaves
// the cache to the program.
ALWAYS_INLINE uint8_t *free_filter_count(const void *block) {
    return &free_filter[(uint32_t)(uintptr_t)block * 4139 >> (32 - FREE_FILTER_BITS)];
}

// The load is plain, so that it is part of the comparison. A block that another thread has added
// has come to this one by some barrier.
ALWAYS_INLINE bool free_filter_may_have(const void *block) {
    return *free_filter_count(block);
}

#endif
