#include "analyze/symbols/symbol_table.h"

#include <string.h>

// Among aliases, prefer what a programmer would write: "strdup" over "__GI___strdup", and "free"
// over the obsolete "cfree@GLIBC_2.2.5".
static uint32_t alias_rank(const GElf_Sym *symbol, const char *name) {
    enum { MOST = 255 };
    size_t underscores = strspn(name, "_");
    size_t length = strcspn(name, "@");
    bool is_current = !name[length] || name[length + 1] == '@';
    bool is_exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    return (uint32_t)is_current << 17 | (uint32_t)is_exported << 16 |
           (uint32_t)(underscores < MOST ? MOST - underscores : 0) << 8 |
           (uint32_t)(length < MOST ? MOST - length : 0);
}

bool symbol_table_load(struct symbol_table *table, const struct elf_file *file, uint32_t type) {
    Elf_Scn *section = file ? elf_file_section(file, type) : NULL;
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    Elf_Data *symbols = elf_getdata(section, NULL);
    Elf_Data *names = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
    if (!symbols || !names || !names->d_buf || !names->d_size ||
        ((const char *)names->d_buf)[names->d_size - 1] != '\0')
        return false;

    table->names = names->d_buf;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        int kind = GELF_ST_TYPE(symbol.st_info);
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC && kind != STT_NOTYPE) ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
            symbol.st_name >= names->d_size)
            continue;
        const char *name = table->names + symbol.st_name;
        // Markers, not functions: Arm's "$x", annobin's ".annobin_foo".
        if (!*name || (kind == STT_NOTYPE && (*name == '$' || *name == '.')))
            continue;
        range_index_add(symbol.st_size ? &table->sized : &table->unsized, symbol.st_value,
                        symbol.st_value + (symbol.st_size ? symbol.st_size : 1), symbol.st_name,
                        alias_rank(&symbol, name));
    }
    range_index_sort(&table->sized);
    range_index_sort(&table->unsized);
    return true;
}

static const char *name_at(const struct symbol_table *table, uint32_t offset) {
    return offset == NO_ID ? NULL : table->names + offset;
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address) {
    return name_at(table, range_index_find(&table->sized, address));
}

const char *symbol_table_find_unsized(const struct symbol_table *table, uint64_t address) {
    return name_at(table, range_index_find(&table->unsized, address));
}

void symbol_table_release(struct symbol_table *table) {
    range_index_release(&table->sized);
    range_index_release(&table->unsized);
}
