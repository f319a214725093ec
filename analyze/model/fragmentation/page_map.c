#include "analyze/model/fragmentation/page_map.h"

#include <sys/param.h>

enum { SPARSE_SHARE = 4, MAX_PAGE_BITS = 20 };

// A block of no bytes keeps its page too, so it weighs 1.
struct page {
    uint32_t used_bytes;
    uint32_t weight;
    uint32_t shared_weight; // of the blocks that have taken their share
};

// What a block has in its first or last page.
struct piece {
    uint64_t page;
    uint32_t bytes;
};

void page_map_init(struct page_map *map, const struct trace_process *process) {
    *map = (struct page_map){0};
    while (map->page_bits < MAX_PAGE_BITS && UINT64_C(1) << map->page_bits < process->page_bytes)
        map->page_bits++;
}

void page_map_release(struct page_map *map) {
    id_map_release(&map->indexes);
    free(map->pages.items);
    *map = (struct page_map){.page_bits = map->page_bits};
}

static size_t find_pieces(const struct page_map *map, uint64_t address, uint64_t size_bytes,
                          struct piece pieces[2]) {
    uint64_t page_bytes = UINT64_C(1) << map->page_bits;
    uint64_t room_bytes = page_bytes - (address & (page_bytes - 1));
    pieces[0] = (struct piece){address >> map->page_bits, (uint32_t)MIN(size_bytes, room_bytes)};
    if (size_bytes <= room_bytes)
        return 1;
    uint64_t last = address + size_bytes - 1;
    pieces[1] = (struct piece){last >> map->page_bits, (uint32_t)(last & (page_bytes - 1)) + 1};
    return 2;
}

static uint32_t unused_bytes(const struct page_map *map, const struct page *page) {
    uint32_t page_bytes = UINT32_C(1) << map->page_bits;
    return page->weight ? page_bytes - MIN(page->used_bytes, page_bytes) : 0;
}

static struct page *find_page(struct page_map *map, uint64_t number) {
    uint32_t index = id_map_intern(&map->indexes, number, (uint32_t)map->pages.count);
    if (index < map->pages.count)
        return &map->pages.items[index];
    struct page *page = ARRAY_AT(&map->pages, index);
    uint32_t inherited = map->parent ? id_map_find(&map->parent->indexes, number) : NO_ID;
    if (inherited != NO_ID)
        *page = map->parent->pages.items[inherited];
    map->unused_bytes += unused_bytes(map, page);
    return page;
}

static void change(struct page_map *map, uint64_t address, uint64_t size_bytes, bool adds) {
    struct piece pieces[2];
    for (size_t i = 0, count = find_pieces(map, address, size_bytes, pieces); i < count; i++) {
        struct page *page = find_page(map, pieces[i].page);
        uint32_t bytes = pieces[i].bytes, weight = MAX(bytes, 1);
        map->unused_bytes -= unused_bytes(map, page);
        page->used_bytes += adds ? bytes : -MIN(bytes, page->used_bytes);
        page->weight += adds ? weight : -MIN(weight, page->weight);
        map->unused_bytes += unused_bytes(map, page);
    }
}

void page_map_add(struct page_map *map, uint64_t address, uint64_t size_bytes) {
    change(map, address, size_bytes, true);
}

void page_map_remove(struct page_map *map, uint64_t address, uint64_t size_bytes) {
    change(map, address, size_bytes, false);
}

struct pinned page_map_take_share(struct page_map *map, uint64_t address, uint64_t size_bytes) {
    struct pinned pinned = {0};
    struct piece pieces[2];
    for (size_t i = 0, count = find_pieces(map, address, size_bytes, pieces); i < count; i++) {
        struct page *page = find_page(map, pieces[i].page);
        if (!page->weight)
            continue;
        uint64_t unused = unused_bytes(map, page);
        uint64_t taken_before = unused * page->shared_weight / page->weight;
        page->shared_weight = MIN(page->shared_weight + MAX(pieces[i].bytes, 1), page->weight);
        uint64_t share = unused * page->shared_weight / page->weight - taken_before;
        pinned.bytes += share;
        if (page->used_bytes <= (UINT32_C(1) << map->page_bits) / SPARSE_SHARE)
            pinned.sparse_bytes += share;
    }
    return pinned;
}
