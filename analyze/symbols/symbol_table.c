#include "analyze/symbols/symbol_table.h"

#include <string.h>

// Among aliases, prefer what a programmer would write: "strdup" over "__GI___strdup", and "free"
// over the obsolete "cfree@GLIBC_2.2.5".
static uint32_t alias_rank(bool is_exported, const char *name) {
    enum { MOST = 255 };
    if (!*name)
        return 0;
    size_t underscores = strspn(name, "_");
    size_t length = strcspn(name, "@");
    bool is_current = !name[length] || name[length + 1] == '@';
    return (uint32_t)is_current << 17 | (uint32_t)is_exported << 16 |
           (uint32_t)(underscores < MOST ? MOST - underscores : 0) << 8 |
           (uint32_t)(length < MOST ? MOST - length : 0);
}

// Only symbols that overlap need a rank, so most names are never read.
static void sort_and_rank(const struct symbol_table *table, struct range_index *index) {
    range_index_sort(index);
    struct address_range *ranges = index->ranges.items;
    for (size_t i = 0; i < index->ranges.count; i++)
        if ((i > 0 && ranges[i - 1].reach > ranges[i].start) ||
            (i + 1 < index->ranges.count && ranges[i + 1].start < ranges[i].end))
            ranges[i].rank = alias_rank(ranges[i].rank, table->names + ranges[i].id);
}

// Until sort_and_rank, its rank tells whether it is exported.
static void add_symbol(struct symbol_table *table, const GElf_Sym *symbol) {
    const char *name = table->names + symbol->st_name;
    int kind = GELF_ST_TYPE(symbol->st_info);
    uint64_t start = symbol->st_value + (kind == STT_TLS ? THREAD_LOCAL_BASE : 0);
    uint64_t end = start + (symbol->st_size ? symbol->st_size : 1);
    bool is_exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    // Markers, not functions: Arm's "$x", annobin's ".annobin_foo".
    if (!symbol->st_name || (kind == STT_NOTYPE && (!*name || *name == '$' || *name == '.')))
        return;
    if (kind == STT_FUNC || kind == STT_GNU_IFUNC || kind == STT_NOTYPE)
        range_index_add(symbol->st_size ? &table->sized : &table->unsized, start, end,
                        symbol->st_name, is_exported);
    else if ((kind == STT_OBJECT || kind == STT_TLS) && symbol->st_size)
        range_index_add(&table->variables, start, end, symbol->st_name, is_exported);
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
    table->names_bytes = names->d_size;
    table->entries = symbols;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
            symbol.st_name < names->d_size)
            add_symbol(table, &symbol);
    sort_and_rank(table, &table->variables);
    sort_and_rank(table, &table->sized);
    sort_and_rank(table, &table->unsized);
    return true;
}

static const char *name_at(const struct symbol_table *table, uint32_t offset) {
    return offset == NO_ID || !table->names[offset] ? NULL : table->names + offset;
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address) {
    return name_at(table, range_index_find(&table->sized, address));
}

const char *symbol_table_find_unsized(const struct symbol_table *table, uint64_t address) {
    return name_at(table, range_index_find(&table->unsized, address));
}

struct variable symbol_table_find_variable(const struct symbol_table *table, uint64_t address) {
    const struct address_range *range = range_index_find_range(&table->variables, address);
    if (!range)
        return (struct variable){0};
    return (struct variable){name_at(table, range->id), range->start, range->end - range->start};
}

void symbol_table_release(struct symbol_table *table) {
    range_index_release(&table->variables);
    range_index_release(&table->sized);
    range_index_release(&table->unsized);
}
