// The functions and variables of one ELF symbol table, by address.
#ifndef ANALYZE_SYMBOLS_SYMBOL_TABLE_H
#define ANALYZE_SYMBOLS_SYMBOL_TABLE_H

#include "analyze/symbols/elf_file.h"
#include "analyze/symbols/range_index.h"
#include "analyze/symbols/symbolizer.h"

// All zero is an empty table. The ranges' ids are offsets into `names`.
struct symbol_table {
    struct range_index sized;
    struct range_index unsized; // assembly often gives no size
    struct range_index variables;
    const char *names;
    size_t names_bytes;
    Elf_Data *entries; // all of them, with every alias
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. False if the file, which may be NULL, has no such table.
bool symbol_table_load(struct symbol_table *table, const struct elf_file *file, uint32_t type);
// The symbol whose extent holds the address, or NULL. It lives as long as the file.
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);
// The symbol without a size that is exactly at the address, or NULL.
const char *symbol_table_find_unsized(const struct symbol_table *table, uint64_t address);
// As symbolizer_variable(), but the name is the symbol.
struct variable symbol_table_find_variable(const struct symbol_table *table, uint64_t address);
void symbol_table_release(struct symbol_table *table);

#endif
