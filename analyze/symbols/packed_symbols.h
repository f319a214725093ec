// The frame of an ENTRY_SYMBOLS: what some addresses of one module stand for.
// docs/internals/format.md is the specification.
//
//   | path | build-id | file size | file time | warning | address ... |
//   address   | address | frame count | frame ... |
//   frame     | name | is named | file | line |
//
// An entry with a warning, and no path or address, holds a note about debug information.
// A name or file is 0 and a text at its first use in the entry, and n for the nth such text later.
// One frame of main at a.c:7, at address 0x10:   10 01  00 04 "main" 01  00 03 "a.c" 07
//
// The frame of an ENTRY_VARIABLES starts in the same way, and has variables in place of addresses:
//
//   variable  | start | size | name | file | line |
#ifndef ANALYZE_SYMBOLS_PACKED_SYMBOLS_H
#define ANALYZE_SYMBOLS_PACKED_SYMBOLS_H

#include "analyze/support/string_table.h"
#include "analyze/symbols/symbolizer.h"

// All zero before packed_symbols_begin().
struct packed_symbols_writer {
    ARRAY(uint8_t) plain;
    struct id_map texts;
};

// `warning` may be NULL.
void packed_symbols_begin(struct packed_symbols_writer *writer,
                          const struct module_identity *module, const char *warning);
// The frames must be a symbolizer's. One call adds at most 8 MiB.
void packed_symbols_add(struct packed_symbols_writer *writer, uint64_t address,
                        struct source_frames frames);
// The texts must be a symbolizer's. An entry holds either addresses or variables.
void packed_variables_add(struct packed_symbols_writer *writer, struct variable variable,
                          struct declaration declaration);
void packed_symbols_writer_release(struct packed_symbols_writer *writer);

// Texts are ids in the string table.
struct packed_frame {
    uint32_t name;
    uint32_t file; // NO_ID when unknown
    uint32_t line;
    bool is_named;
};

struct packed_address {
    uint64_t address;
    uint32_t first_frame;
    uint32_t frame_count;
};

struct packed_variable {
    struct variable variable;
    struct declaration declaration;
};

struct packed_symbols {
    struct module_identity module;
    const char *warning; // or NULL
    ARRAY(struct packed_address) addresses;
    ARRAY(struct packed_frame) frames;
    ARRAY(struct packed_variable) variables;
};

// Its texts live in `strings`, and its build-id in `plain`. Release it even if this fails.
bool packed_symbols_parse(struct packed_symbols *packed, const void *plain, size_t plain_bytes,
                          struct string_table *strings);
bool packed_variables_parse(struct packed_symbols *packed, const void *plain, size_t plain_bytes,
                            struct string_table *strings);
void packed_symbols_release(struct packed_symbols *packed);

#endif
