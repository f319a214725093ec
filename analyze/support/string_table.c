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
        const struct interned_string *known = &table->strings.items[id];
        if (known->length == length && memcmp(known->text, bytes, length) == 0)
            return id;
    }
}

uint32_t string_intern_bytes(struct string_table *table, const void *bytes, size_t length) {
    uint64_t key = 0;
    uint32_t id = search(table, bytes, length, &key);
    if (id != NO_ID)
        return id;
    char *text = memcpy(xcalloc(length + 1, 1), bytes, length);
    ARRAY_PUSH(&table->strings, (struct interned_string){text, length});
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
    for (size_t i = 0; i < table->strings.count; i++)
        free(table->strings.items[i].text);
    free(table->strings.items);
    id_map_release(&table->ids_by_hash);
    *table = (struct string_table){0};
}
