// The table of functions, lines and inlined calls that Go 1.18 and later keep in every binary, even
// a stripped one, for their own tracebacks. All zero is an empty table.
#ifndef ANALYZE_SYMBOLS_GO_TABLE_H
#define ANALYZE_SYMBOLS_GO_TABLE_H

#include "analyze/read/cursor.h"
#include "analyze/symbols/debug_info.h"

struct go_segment {
    uint64_t address;
    struct byte_range contents;
    bool is_writable;
};

struct go_table {
    ARRAY(struct go_segment) segments;
    const struct go_version *version; // NULL if there is no table
    uint64_t instruction_bytes;
    uint64_t function_count;
    uint64_t code_start;
    uint64_t names, units, files, values, functions, function_data; // addresses of its parts
};

// Leaves it empty unless the file is Go's. The file must outlive it.
void go_table_load(struct go_table *table, const struct elf_file *file);
// The part of that which follows the reading of `segments`. They may hold any bytes.
void go_table_locate(struct go_table *table);
void go_table_release(struct go_table *table);

// Appends the frames at the address, innermost first and all named. False if it is not Go code.
bool go_table_find(const struct go_table *table, uint64_t address, struct string_table *strings,
                   debug_frames *frames);

#endif
