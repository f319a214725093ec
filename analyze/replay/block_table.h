// Live blocks by address: a chained hash table, with 48 bytes for each block and 4 for each bucket.
// All tables of a replay keep their blocks in one store, so a process that ends makes room for the
// next. All zero is an empty table, and an empty store.
#ifndef ANALYZE_REPLAY_BLOCK_TABLE_H
#define ANALYZE_REPLAY_BLOCK_TABLE_H

#include "analyze/support/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct live_block {
    uint64_t address;
    uint64_t size_bytes;
    uint64_t time_ns;
    uint64_t instance : 44;
    uint64_t carried_depth : 18; // that of the instance
    uint64_t is_hidden : 1;      // allocated in a pause
    uint64_t is_counted : 1;     // the options chose its allocation
    uint32_t stack;
    uint32_t path;
    uint32_t thread;
    uint32_t next; // in its bucket; 0 for none
};

struct block_store {
    ARRAY(struct live_block) blocks; // the first is unused
    ARRAY(uint32_t) vacant;          // not a list, whose links would each miss the cache
};

struct block_table {
    uint32_t *buckets;
    size_t bucket_count; // a power of two
    unsigned shift;      // leaves as many bits as a bucket's index has
    size_t count;
    size_t capacity; // the count at which it grows
};

void block_table_grow(struct block_table *table, struct block_store *store);
// Adds vacant blocks. This moves the blocks.
void block_store_grow(struct block_store *store);
void block_table_release(struct block_table *table, struct block_store *store);
void block_store_release(struct block_store *store);

// Neighbours in a page get neighbouring buckets, so the program's locality becomes ours.
// The table must have buckets.
static inline uint32_t *block_bucket(const struct block_table *table, uint64_t address) {
    uint64_t page = address & ~UINT64_C(0xff0); // with the bits that tell unaligned blocks apart
    // The product's top bits: only those spread consecutive pages evenly.
    uint64_t first = (page >> 12 | page << 52) * UINT64_C(0x9e3779b97f4a7c15) >> table->shift;
    return &table->buckets[(first + (address >> 4 & 0xff)) & (table->bucket_count - 1)];
}

// The link that leads to the address's block. It holds 0 if there is none.
static inline uint32_t *block_link(const struct block_table *table, const struct block_store *store,
                                   uint64_t address) {
    uint32_t *link = block_bucket(table, address);
    while (*link && store->blocks.items[*link].address != address)
        link = &store->blocks.items[*link].next;
    return link;
}

static inline const struct live_block *
block_find(const struct block_table *table, const struct block_store *store, uint64_t address) {
    uint32_t index = table->count ? *block_link(table, store, address) : 0;
    return index ? &store->blocks.items[index] : NULL;
}

// A block may lie across two cache lines.
__attribute__((always_inline)) static inline void block_prefetch(const struct block_store *store,
                                                                 uint32_t index) {
    __builtin_prefetch(&store->blocks.items[index].address);
    __builtin_prefetch(&store->blocks.items[index].next);
}

// Makes room for `count` more blocks, after which adding them moves nothing. The table may get
// fuller than its capacity by that many.
static inline void block_reserve(struct block_table *table, struct block_store *store,
                                 uint32_t count) {
    if (__builtin_expect(table->count >= table->capacity, 0))
        block_table_grow(table, store);
    while (__builtin_expect(store->vacant.count < count, 0))
        block_store_grow(store);
}

// `link` holds 0. The caller fills in the block, with a `next` of 0.
static inline void block_add(struct block_table *table, struct block_store *store, uint32_t *link) {
    enum { AHEAD = 8 };
    size_t place = --store->vacant.count;
    *link = store->vacant.items[place];
    block_prefetch(store, store->vacant.items[place < AHEAD ? 0 : place - AHEAD]);
    table->count++;
}

static inline void block_remove(struct block_table *table, struct block_store *store,
                                uint32_t *link) {
    uint32_t index = *link;
    *link = store->blocks.items[index].next;
    store->vacant.items[store->vacant.count++] = index; // it has room for all
    table->count--;
}

#endif
