#include "analyze/support/string_table.h"

#include <string.h>
#include <xxhash.h>

// Strings whose hashes collide take the next free key, which is left in `key`.
static uint32_t search(const struct string_table *table, const void *bytes, size_t length,
                       uint64_t *key) {
    for (*key = XXH3_64bits(bytes, length);; ++*key) {
        uint32_t id = id_map_find(&table->ids_by_hash, *key);
        if (id == NO_ID)
            return NO_ID;
        uint32_t known_length;
        memcpy(&known_length, table->strings.items[id] - sizeof known_length, sizeof known_length);
        if (known_length == length && memcmp(table->strings.items[id], bytes, length) == 0)
            return id;
    }
}

static char *copy_to_slab(struct string_table *table, const void *bytes, uint32_t length) {
    enum { SLAB_BYTES_PER_STRING = 4, LEAST_SLAB_BYTES = 256 };
    size_t size_bytes = sizeof length + length + 1;
    if (!table->room || size_bytes > (size_t)(table->room_end - table->room)) {
        size_t slab_bytes =
            2 * size_bytes + LEAST_SLAB_BYTES + SLAB_BYTES_PER_STRING * table->strings.count;
        table->room = xcalloc(slab_bytes, 1);
        table->room_end = table->room + slab_bytes;
        ARRAY_PUSH(&table->slabs, table->room);
    }
    char *text = memcpy(mempcpy(table->room, &length, sizeof length), bytes, length);
    table->room += size_bytes;
    return text;
}

uint32_t string_intern_bytes(struct string_table *table, const void *bytes, size_t length) {
    uint64_t key = 0;
    uint32_t id = search(table, bytes, length, &key);
    if (id != NO_ID)
        return id;
    ARRAY_PUSH(&table->strings, copy_to_slab(table, bytes, (uint32_t)length));
    return id_map_intern(&table->ids_by_hash, key, (uint32_t)table->strings.count - 1);
}

uint32_t string_intern(struct string_table *table, const char *text) {
    return string_intern_bytes(table, text, strlen(text));
}

uint32_t string_find(const struct string_table *table, const char *text) {
    uint64_t key = 0;
    return search(table, text, strlen(text), &key);
}

void string_table_release(struct string_table *table) {
    for (size_t i = 0; i < table->slabs.count; i++)
        free(table->slabs.items[i]);
    free(table->slabs.items);
    free(table->strings.items);
    id_map_release(&table->ids_by_hash);
    *table = (struct string_table){0};
}
