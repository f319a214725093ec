#include "analyze/replay/root_map.h"

#include <string.h>

// glibc's record of a thread, above its thread pointer on x86-64, has the values of its first keys.
enum { THREAD_RECORD_BYTES = 2368 };

// The scan has a module's real path, and the streams the one that it was loaded by.
static uint32_t intern_module(struct catalog *catalog, const struct scanned_module *scanned,
                              const char *path) {
    struct byte_range id = scanned->build_id;
    for (uint32_t i = 0; i < catalog->modules.count && id.size; i++)
        if (catalog->modules.items[i].build_id_bytes == id.size &&
            memcmp(catalog->modules.items[i].build_id, id.bytes, id.size) == 0)
            return i;
    return catalog_module(catalog, &(struct module){path, id.bytes, (uint32_t)id.size,
                                                    scanned->file_bytes, scanned->file_mtime_ns});
}

// Thread-local variables lie just below the thread pointer, the executable's nearest.
static void add_thread_locals(struct root_map *map, const struct scan_layout *layout,
                              struct root_area executables, uint64_t all_bytes) {
    for (size_t i = 0; i < layout->threads.count; i++) {
        uint64_t pointer = layout->threads.items[i].thread_pointer,
                 own_start = pointer - executables.end;
        struct root_area areas[] = {
            {pointer - all_bytes, own_start, ROOT_IN_THREAD_LOCAL, UNKNOWN_MODULE, 0},
            {own_start, pointer, ROOT_IN_THREAD_LOCAL, executables.owner, own_start},
            {pointer, pointer + THREAD_RECORD_BYTES, ROOT_IN_THREAD_LOCAL, UNKNOWN_MODULE, 0},
        };
        for (size_t j = 0; j < COUNT_OF(areas); j++)
            ARRAY_PUSH(&map->thread_locals.list, areas[j]);
    }
}

static void add_modules(struct root_map *map, struct catalog *catalog,
                        const struct scan_layout *layout) {
    struct root_area executables = {0};
    uint64_t thread_bytes = 0;
    for (size_t i = 0; i < layout->modules.count; i++) {
        const struct scanned_module *module = &layout->modules.items[i];
        char *path = xasprintf("%.*s", (int)module->path.size, (const char *)module->path.bytes);
        uint32_t id = intern_module(catalog, module, path);
        ARRAY_PUSH(&map->variables.list, (struct root_area){module->start, module->end,
                                                            ROOT_IN_GLOBAL, id, module->load_bias});
        thread_bytes += module->thread_data_bytes;
        if (strcmp(path, map->process->info->executable) == 0)
            executables = (struct root_area){.end = module->thread_data_bytes, .owner = id};
        free(path);
    }
    add_thread_locals(map, layout, executables, thread_bytes);
}

static void add_regions(struct root_map *map, const struct scan_layout *layout) {
    struct id_map tids = {0};
    for (size_t i = 0; i < layout->threads.count; i++)
        id_map_set(&tids, layout->threads.items[i].stack_pointer / SCAN_WORD_BYTES,
                   layout->threads.items[i].tid);
    for (size_t i = 0; i < layout->regions.count; i++) {
        struct scanned_region region = layout->regions.items[i];
        struct root_area area = {region.start, region.end, ROOT_IN_UNKNOWN, 0, 0};
        if (region.flags & REGION_IS_STACK) {
            area.kind = ROOT_IN_STACK;
            area.owner = id_map_find(&tids, region.start / SCAN_WORD_BYTES);
            ARRAY_PUSH(&map->stacks.list, area);
        } else if (region.flags & REGION_OF_ALLOCATOR && map->knows_all_blocks) {
            ARRAY_PUSH(&map->allocators.list, area);
        } else if (region.flags & REGION_HAS_BLOCKS) {
            ARRAY_PUSH(&map->heaps.list, area);
        }
    }
    id_map_release(&tids);
}

static int compare_areas(const void *left, const void *right) {
    const struct root_area *a = left, *b = right;
    return compare_numbers(a->start, b->start);
}

static void sort_areas(struct root_areas *areas) {
    if (areas->list.count)
        qsort(areas->list.items, areas->list.count, sizeof *areas->list.items, compare_areas);
}

void root_map_prepare(struct root_map *map, struct catalog *catalog,
                      const struct scan_layout *layout) {
    add_modules(map, catalog, layout);
    add_regions(map, layout);
    sort_areas(&map->hidden_blocks);
    sort_areas(&map->thread_locals);
}

static const struct root_area *area_at(struct root_areas *areas, uint64_t address) {
    for (; areas->next < areas->list.count; areas->next++) {
        const struct root_area *area = &areas->list.items[areas->next];
        if (area->end > address)
            return area->start <= address ? area : NULL;
    }
    return NULL;
}

bool root_map_find(struct root_map *map, uint64_t address, struct root_pointer *root) {
    const struct root_area *area = area_at(&map->hidden_blocks, address);
    area = area ? area : area_at(&map->variables, address);
    area = area ? area : area_at(&map->thread_locals, address);
    area = area ? area : area_at(&map->stacks, address);
    if (!area && area_at(&map->allocators, address))
        return false;
    area = area ? area : area_at(&map->heaps, address);
    *root = area ? (struct root_pointer){address - area->bias, area->owner, .kind = area->kind}
                 : (struct root_pointer){address, mapping_stack_at(map->process, address),
                                         .kind = ROOT_IN_MAPPING};
    return true;
}

void root_map_release(struct root_map *map) {
    struct root_areas *all[] = {&map->hidden_blocks, &map->variables,  &map->thread_locals,
                                &map->stacks,        &map->allocators, &map->heaps};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]->list.items);
}
