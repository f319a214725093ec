// Large work areas that threads take for a moment: there are only as many as were ever in use at
// once. Takes no lock, and waits only when there is no memory for another.
#ifndef COLLECTOR_SYSTEM_POOL_H
#define COLLECTOR_SYSTEM_POOL_H

#include "collector/system/compiler.h"

enum pool_item_state { ITEM_FREE, ITEM_TAKEN, ITEM_UNMAPPED };

// The start of each area.
struct pool_item {
    struct pool_item *next;
    _Atomic enum pool_item_state state;
    bool is_set_up; // for the user to set; false in a new area, and one whose user is gone
};

struct pool {
    _Atomic(struct pool_item *) items;
};

// NULL if there is no memory, and no area became free. `size_bytes` is the same in all calls.
void *pool_take(struct pool *pool, size_t size_bytes);

static inline void pool_give_back(struct pool_item *item) {
    item->state = ITEM_FREE;
}

size_t pool_taken_count(const struct pool *pool);
// Unmaps the free areas but one.
void pool_shrink(struct pool *pool, size_t size_bytes);
// Takes the areas out of the host's mlockall.
void pool_unlock(struct pool *pool, size_t size_bytes);
// In a forked child: the threads that held areas are gone.
void pool_after_fork(struct pool *pool);

#endif
