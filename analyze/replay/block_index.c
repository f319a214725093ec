#include "analyze/replay/block_index.h"

#include "analyze/support/id_map.h"

#include <string.h>

enum { ZONE_SHIFT = 24, BLOCKS_PER_BUCKET = 2, MAX_INSERTION_SORT = 24 };

struct zone {
    uint64_t least, most; // of its blocks' starts
    uint32_t count;
    uint32_t first_bucket;
    unsigned shift;
};

struct block_index {
    const struct graph_block *blocks;
    ARRAY(struct zone) zones; // by address
    uint32_t bucket_count;
    uint32_t *bucket_starts; // one more than there are buckets
};

static int compare_zones(const void *left, const void *right) {
    const struct zone *a = left, *b = right;
    return compare_numbers(a->least, b->least);
}

static void find_zones(struct block_index *index, uint32_t count) {
    struct id_map ids = {0};
    struct zone *zone = NULL;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = index->blocks[i].address;
        if (!zone || zone->least >> ZONE_SHIFT != address >> ZONE_SHIFT) {
            uint32_t id = id_map_intern(&ids, address >> ZONE_SHIFT, (uint32_t)index->zones.count);
            if (id == index->zones.count)
                ARRAY_PUSH(&index->zones, (struct zone){.least = address, .most = address});
            zone = &index->zones.items[id];
        }
        zone->least = address < zone->least ? address : zone->least;
        zone->most = address > zone->most ? address : zone->most;
        zone->count++;
    }
    id_map_release(&ids);
    if (count)
        qsort(index->zones.items, index->zones.count, sizeof *zone, compare_zones);
    for (size_t i = 0; i < index->zones.count; i++) {
        zone = &index->zones.items[i];
        while ((zone->most - zone->least) >> zone->shift > zone->count / BLOCKS_PER_BUCKET)
            zone->shift++;
        zone->first_bucket = index->bucket_count;
        index->bucket_count += (uint32_t)((zone->most - zone->least) >> zone->shift) + 1;
    }
}

// The last bucket that starts at or before the address, or the first. There must be one.
static uint32_t bucket_of(const struct block_index *index, uint64_t address) {
    const struct zone *zone = index->zones.items;
    for (size_t count = index->zones.count; count > 1; count -= count / 2)
        zone += zone[count / 2].least <= address ? count / 2 : 0;
    address = address < zone->least ? zone->least : address > zone->most ? zone->most : address;
    return zone->first_bucket + (uint32_t)((address - zone->least) >> zone->shift);
}

// It counts the blocks of each bucket, so it works on unsorted ones too.
struct block_index *block_index_create(const struct graph_block *blocks, uint32_t count) {
    struct block_index *index = xcalloc(1, sizeof *index);
    index->blocks = blocks;
    find_zones(index, count);
    uint32_t *starts = index->bucket_starts =
        xcalloc((size_t)index->bucket_count + 1, sizeof *starts);
    for (uint32_t i = 0; i < count; i++)
        starts[bucket_of(index, blocks[i].address) + 1]++;
    for (uint32_t bucket = 0; bucket < index->bucket_count; bucket++)
        starts[bucket + 1] += starts[bucket];
    return index;
}

void block_index_destroy(struct block_index *index) {
    if (!index)
        return;
    free(index->zones.items);
    free(index->bucket_starts);
    free(index);
}

static int compare_blocks(const void *left, const void *right) {
    const struct graph_block *a = left, *b = right;
    return compare_numbers(a->address, b->address);
}

static void sort_bucket(struct graph_block *blocks, size_t count) {
    if (count > MAX_INSERTION_SORT)
        return qsort(blocks, count, sizeof *blocks, compare_blocks);
    for (size_t i = 1; i < count; i++) {
        struct graph_block moved = blocks[i];
        size_t place = i;
        for (; place > 0 && blocks[place - 1].address > moved.address; place--)
            blocks[place] = blocks[place - 1];
        blocks[place] = moved;
    }
}

void sort_graph_blocks(struct graph_block **blocks, uint32_t count) {
    struct block_index *index = block_index_create(*blocks, count);
    struct graph_block *sorted = xreallocarray(NULL, count, sizeof *sorted);
    uint32_t *next = index->bucket_starts;
    for (uint32_t i = 0; i < count; i++)
        sorted[next[bucket_of(index, (*blocks)[i].address)]++] = (*blocks)[i];
    for (uint32_t bucket = 0, start = 0; bucket < index->bucket_count; start = next[bucket++])
        sort_bucket(sorted + start, next[bucket] - start);
    block_index_destroy(index);
    free(*blocks);
    *blocks = sorted;
}

static uint32_t search_bucket(const struct block_index *index, uint32_t bucket, uint64_t address) {
    uint32_t low = index->bucket_starts[bucket];
    for (uint32_t high = index->bucket_starts[bucket + 1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (index->blocks[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1; // NO_ID before the first
}

uint32_t block_index_find(const struct block_index *index, uint64_t address) {
    return index->bucket_count ? search_bucket(index, bucket_of(index, address), address) : NO_ID;
}

void block_index_find_all(const struct block_index *index, const uint64_t *addresses,
                          uint32_t *found, size_t count) {
    if (!index->bucket_count) {
        memset(found, 0xff, count * sizeof *found);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        found[i] = bucket_of(index, addresses[i]);
        __builtin_prefetch(&index->bucket_starts[found[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&index->blocks[index->bucket_starts[found[i]]]);
        __builtin_prefetch(&index->blocks[index->bucket_starts[found[i] + 1]]);
    }
    for (size_t i = 0; i < count; i++)
        found[i] = search_bucket(index, found[i], addresses[i]);
}
