#include "analyze/replay/block_table.h"

_Static_assert(sizeof(struct live_block) == 48, "ten million of these must fit in 64 bytes each");

enum { FIRST_BUCKET_COUNT = 64, SPARSE_BUCKET_COUNT = 1 << 16, ADDED_BLOCKS = 64 };

void block_table_grow(struct block_table *table, struct block_store *store) {
    struct block_table old = *table;
    table->bucket_count = old.bucket_count ? old.bucket_count * 2 : FIRST_BUCKET_COUNT;
    table->shift = 64 - (unsigned)__builtin_ctzll(table->bucket_count);
    table->buckets = xcalloc(table->bucket_count, sizeof *table->buckets);
    // Short chains spare mispredicted branches, and cost little while the table is small.
    table->capacity = table->bucket_count / (table->bucket_count < SPARSE_BUCKET_COUNT ? 8 : 2);
    if (table->bucket_count > SPARSE_BUCKET_COUNT * 16)
        table->capacity = table->bucket_count / 4 * 3;
    for (size_t i = 0; i < old.bucket_count; i++) {
        if (i + 16 < old.bucket_count)
            __builtin_prefetch(&store->blocks.items[old.buckets[i + 16]]);
        for (uint32_t index = old.buckets[i]; index;) {
            struct live_block *block = &store->blocks.items[index];
            uint32_t *bucket = block_bucket(table, block->address);
            uint32_t next = block->next;
            block->next = *bucket;
            *bucket = index;
            index = next;
        }
    }
    free(old.buckets);
}

void block_store_grow(struct block_store *store) {
    if (store->blocks.count == 0)
        ARRAY_PUSH(&store->blocks, (struct live_block){0});
    if (store->blocks.count >= UINT32_MAX - ADDED_BLOCKS)
        exit_out_of_memory();
    uint32_t first = (uint32_t)store->blocks.count;
    (void)ARRAY_AT(&store->blocks, first + ADDED_BLOCKS - 1);
    store->vacant.items = array_reserve(store->vacant.items, &store->vacant.capacity,
                                        store->blocks.count, sizeof *store->vacant.items);
    for (uint32_t i = ADDED_BLOCKS; i-- > 0;)
        store->vacant.items[store->vacant.count++] = first + i;
}

void block_store_release(struct block_store *store) {
    ARRAY_RELEASE(&store->blocks);
    ARRAY_RELEASE(&store->vacant);
}

void block_table_release(struct block_table *table, struct block_store *store) {
    for (size_t i = 0; i < table->bucket_count; i++)
        while (table->buckets[i])
            block_remove(table, store, &table->buckets[i]);
    free(table->buckets);
    *table = (struct block_table){0};
}
