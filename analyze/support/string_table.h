// Interned strings: equal bytes get the same id, counted from 0. All zero is an empty table.
#ifndef ANALYZE_SUPPORT_STRING_TABLE_H
#define ANALYZE_SUPPORT_STRING_TABLE_H

#include "analyze/support/id_map.h"
#include "analyze/support/memory.h"

struct string_table {
    ARRAY(char *) strings; // NUL-terminated, with their length before them; they never move
    ARRAY(char *) slabs;   // that hold those
    char *room, *room_end; // in the last slab
    struct id_map ids_by_hash;
};

uint32_t string_intern_bytes(struct string_table *table, const void *bytes, size_t length);
uint32_t string_intern(struct string_table *table, const char *text);
// NO_ID if the text was never interned.
uint32_t string_find(const struct string_table *table, const char *text);
void string_table_release(struct string_table *table);

static inline const char *string_text(const struct string_table *table, uint32_t id) {
    return table->strings.items[id];
}

#endif
