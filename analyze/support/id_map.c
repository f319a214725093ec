#include "analyze/support/id_map.h"

#include "analyze/support/memory.h"

struct __attribute__((packed, aligned(4))) id_map_entry {
    uint64_t key;
    uint32_t id_plus_one; // 0 in an empty entry
};

static size_t hash_of(uint64_t key) {
    uint64_t hash = (key ^ key >> 29) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static struct id_map_entry *locate(const struct id_map *map, uint64_t key) {
    for (size_t index = hash_of(key);; index++) {
        struct id_map_entry *entry = &map->entries[index & (map->capacity - 1)];
        if (!entry->id_plus_one || entry->key == key)
            return entry;
    }
}

static void grow(struct id_map *map) {
    struct id_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].id_plus_one)
            *locate(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

static struct id_map_entry *locate_or_add(struct id_map *map, uint64_t key, uint32_t new_id) {
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    struct id_map_entry *entry = locate(map, key);
    if (!entry->id_plus_one) {
        *entry = (struct id_map_entry){key, new_id + 1};
        map->count++;
    }
    return entry;
}

uint32_t id_map_find(const struct id_map *map, uint64_t key) {
    return map->count ? locate(map, key)->id_plus_one - 1 : NO_ID;
}

uint32_t id_map_intern(struct id_map *map, uint64_t key, uint32_t new_id) {
    return locate_or_add(map, key, new_id)->id_plus_one - 1;
}

void id_map_set(struct id_map *map, uint64_t key, uint32_t id) {
    locate_or_add(map, key, id)->id_plus_one = id + 1;
}

// Later entries move up into the hole, if their search passes it.
void id_map_remove(struct id_map *map, uint64_t key) {
    struct id_map_entry *entries = map->entries, *found = map->count ? locate(map, key) : NULL;
    if (!found || !found->id_plus_one)
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(found - entries);
    for (size_t at = (hole + 1) & mask; entries[at].id_plus_one; at = (at + 1) & mask) {
        if (((at - hash_of(entries[at].key)) & mask) >= ((at - hole) & mask)) {
            entries[hole] = entries[at];
            hole = at;
        }
    }
    entries[hole].id_plus_one = 0;
    map->count--;
}

void id_map_release(struct id_map *map) {
    free(map->entries);
    *map = (struct id_map){0};
}
