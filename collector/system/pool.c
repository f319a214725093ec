#include "collector/system/pool.h"

#include "collector/system/kernel.h"
#include "collector/system/pages.h"

enum { WAIT_US = 200, WAIT_ROUNDS = 10000 };

static bool change_state(struct pool_item *item, enum pool_item_state from,
                         enum pool_item_state to) {
    return item->state == from && atomic_compare_exchange_strong(&item->state, &from, to);
}

static struct pool_item *take_free(struct pool *pool) {
    struct pool_item *item = pool->items;
    while (item && !change_state(item, ITEM_FREE, ITEM_TAKEN))
        item = item->next;
    return item;
}

static struct pool_item *create(struct pool *pool, size_t size_bytes) {
    struct pool_item *item = pages_map(size_bytes);
    if (!item)
        return NULL;
    item->state = ITEM_TAKEN;
    item->next = pool->items;
    while (!atomic_compare_exchange_weak(&pool->items, &item->next, item)) {
    }
    return item;
}

void *pool_take(struct pool *pool, size_t size_bytes) {
    struct pool_item *item = take_free(pool);
    item = item ? item : create(pool, size_bytes);
    for (int i = 0; !item && pool->items && i < WAIT_ROUNDS; i++) {
        sleep_us(WAIT_US);
        item = take_free(pool);
    }
    return item;
}

size_t pool_taken_count(const struct pool *pool) {
    size_t count = 0;
    for (const struct pool_item *item = pool->items; item; item = item->next)
        count += item->state == ITEM_TAKEN;
    return count;
}

// The first page stays, since other threads may be following the list through it.
void pool_shrink(struct pool *pool, size_t size_bytes) {
    for (struct pool_item *item = pool->items; item && item->next; item = item->next)
        if (change_state(item, ITEM_FREE, ITEM_UNMAPPED))
            pages_unmap((char *)item + LARGEST_PAGE_BYTES, size_bytes - LARGEST_PAGE_BYTES);
}

void pool_unlock(struct pool *pool, size_t size_bytes) {
    for (struct pool_item *item = pool->items; item; item = item->next)
        if (item->state != ITEM_UNMAPPED)
            KERNEL(munlock, item, size_bytes);
}

void pool_after_fork(struct pool *pool) {
    for (struct pool_item *item = pool->items; item; item = item->next)
        if (change_state(item, ITEM_TAKEN, ITEM_FREE))
            item->is_set_up = false;
}
