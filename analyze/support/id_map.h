// A hash table from 64-bit keys to 32-bit ids, for interning. All zero is an empty map.
#ifndef ANALYZE_SUPPORT_ID_MAP_H
#define ANALYZE_SUPPORT_ID_MAP_H

#include <stddef.h>
#include <stdint.h>

#define NO_ID UINT32_MAX

struct id_map {
    struct id_map_entry *entries;
    size_t count;
    size_t capacity;
};

static inline uint64_t id_pair(uint32_t first, uint32_t second) {
    return (uint64_t)first << 32 | second;
}

// NO_ID if the key is absent.
uint32_t id_map_find(const struct id_map *map, uint64_t key);
// The key's id. An absent key is added with `new_id`, which the caller can tell by the result.
uint32_t id_map_intern(struct id_map *map, uint64_t key, uint32_t new_id);
void id_map_set(struct id_map *map, uint64_t key, uint32_t id);
void id_map_remove(struct id_map *map, uint64_t key);
void id_map_release(struct id_map *map);

#endif
