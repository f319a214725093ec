// A loaded module's dynamic symbols and relocations. Only reads memory, so it works while the
// loader is still relocating, under any lock, and in a signal handler. It calls no function of the
// C library: if the executable takes one's address, our calls go through the executable, which is
// relocated last.
#ifndef PRELOAD_LINKING_DYNAMIC_TABLE_H
#define PRELOAD_LINKING_DYNAMIC_TABLE_H

#include "collector/system/compiler.h"

#include <link.h>

struct dynamic_table {
    uintptr_t load_bias;
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash; // one of these two may be NULL
    const uint32_t *old_hash;
    const Elf64_Half *symbol_versions;
    const Elf64_Verdef *versions;
    const Elf64_Rela *relocations; // of data, without those that name no symbol
    size_t relocation_count;
    const Elf64_Rela *calls; // the relocations of the PLT
    size_t call_count;
    const Elf64_Verneed *needed_versions;
};

void dynamic_table_read(const struct link_map *module, struct dynamic_table *table);
size_t dynamic_symbol_count(const struct dynamic_table *table);

static inline const char *dynamic_name(const struct dynamic_table *table, const Elf64_Sym *symbol) {
    return table->names + symbol->st_name;
}

// The version that an imported symbol asks for, or NULL.
const char *dynamic_needed_version(const struct dynamic_table *table, size_t symbol_index);

uint32_t dynamic_hash(const char *name);
// What follows the prefix in the name, or NULL.
const char *name_after(const char *name, const char *prefix);

// In place of a version: whichever there is, even one that is kept only for old programs.
#define ANY_VERSION ""

// The definition that the loader would give to a reference of that version, or NULL. A null
// `version` means the default one.
const Elf64_Sym *dynamic_find(const struct dynamic_table *table, const char *name, uint32_t hash,
                              const char *version);

#endif
