#include "preload/linking/dynamic_table.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

struct gnu_hash {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
    uint64_t filter[];
};

static const uint32_t *buckets_of(const struct gnu_hash *hash) {
    return (const uint32_t *)(hash->filter + hash->filter_words);
}

// A symbol's hash, with the lowest bit set in the last symbol of a bucket.
static uint32_t chain_word(const struct gnu_hash *hash, uint32_t symbol) {
    return buckets_of(hash)[hash->bucket_count + symbol - hash->first_symbol];
}

void dynamic_table_read(const struct link_map *module, struct dynamic_table *table) {
    *table = (struct dynamic_table){.load_bias = module->l_addr};
    size_t relative_count = 0;
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        // The loader has added the bias to some of these, depending on its version.
        uintptr_t value = entry->d_un.d_ptr;
        void *place = (void *)(value < module->l_addr ? value + module->l_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            table->symbols = place;
        else if (entry->d_tag == DT_STRTAB)
            table->names = place;
        else if (entry->d_tag == DT_GNU_HASH)
            table->gnu_hash = place;
        else if (entry->d_tag == DT_HASH)
            table->old_hash = place;
        else if (entry->d_tag == DT_VERSYM)
            table->symbol_versions = place;
        else if (entry->d_tag == DT_VERDEF)
            table->versions = place;
        else if (entry->d_tag == DT_RELA)
            table->relocations = place;
        else if (entry->d_tag == DT_RELASZ)
            table->relocation_count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_JMPREL)
            table->calls = place;
        else if (entry->d_tag == DT_PLTRELSZ)
            table->call_count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_VERNEED)
            table->needed_versions = place;
        else if (entry->d_tag == DT_RELACOUNT)
            relative_count = value;
    }
    if (table->relocations) {
        table->relocations += relative_count;
        table->relocation_count -= relative_count;
    }
}

size_t dynamic_symbol_count(const struct dynamic_table *table) {
    const struct gnu_hash *hash = (const struct gnu_hash *)table->gnu_hash;
    if (!hash)
        return table->old_hash ? table->old_hash[1] : 0;
    uint32_t last = 0;
    for (uint32_t i = hash->bucket_count; i > 0 && !last; i--)
        last = buckets_of(hash)[i - 1];
    if (!last)
        return hash->first_symbol;
    while (!(chain_word(hash, last) & 1))
        last++;
    return last + 1;
}

uint32_t dynamic_hash(const char *name) {
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

const char *name_after(const char *name, const char *prefix) {
    for (; *prefix; prefix++)
        if (*name++ != *prefix)
            return NULL;
    return name;
}

static bool names_are_equal(const char *name, const char *other) {
    const char *rest = name_after(name, other);
    return rest && !*rest;
}

static bool has_version(const struct dynamic_table *table, size_t symbol, const char *wanted) {
    Elf64_Half version = table->symbol_versions ? table->symbol_versions[symbol] : VER_NDX_GLOBAL;
    if (!wanted)
        return !(version & VERSION_IS_HIDDEN);
    version &= ~VERSION_IS_HIDDEN;
    if (!*wanted || version <= VER_NDX_GLOBAL || !table->versions)
        return true;
    const Elf64_Verdef *entry = table->versions;
    while (entry->vd_ndx != version && entry->vd_next)
        entry = (const Elf64_Verdef *)((const char *)entry + entry->vd_next);
    const Elf64_Verdaux *names = (const Elf64_Verdaux *)((const char *)entry + entry->vd_aux);
    return names_are_equal(table->names + names->vda_name, wanted);
}

static bool defines(const struct dynamic_table *table, size_t index, const char *name,
                    const char *version) {
    const Elf64_Sym *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           names_are_equal(dynamic_name(table, symbol), name) && has_version(table, index, version);
}

const Elf64_Sym *dynamic_find(const struct dynamic_table *table, const char *name, uint32_t hash,
                              const char *version) {
    const struct gnu_hash *index = (const struct gnu_hash *)table->gnu_hash;
    if (!index) {
        // No linker has written the old table alone for many years, so speed does not matter.
        for (size_t i = 1; i < dynamic_symbol_count(table); i++)
            if (defines(table, i, name, version))
                return &table->symbols[i];
        return NULL;
    }
    uint64_t word = index->filter[hash / 64 & (index->filter_words - 1)];
    if (!(word >> hash % 64 & word >> (hash >> index->filter_shift) % 64 & 1))
        return NULL;
    for (uint32_t i = buckets_of(index)[hash % index->bucket_count]; i; i++) {
        if ((chain_word(index, i) ^ hash) <= 1 && defines(table, i, name, version))
            return &table->symbols[i];
        if (chain_word(index, i) & 1)
            break;
    }
    return NULL;
}

const char *dynamic_needed_version(const struct dynamic_table *table, size_t symbol_index) {
    const char *file = table->symbol_versions ? (const char *)table->needed_versions : NULL;
    for (const Elf64_Verneed *need; (need = (const Elf64_Verneed *)file);
         file = need->vn_next ? file + need->vn_next : NULL) {
        const char *entry = file + need->vn_aux;
        for (size_t i = 0; i < need->vn_cnt; i++) {
            const Elf64_Vernaux *version = (const Elf64_Vernaux *)entry;
            if (version->vna_other == table->symbol_versions[symbol_index])
                return table->names + version->vna_name;
            entry += version->vna_next;
        }
    }
    return NULL;
}
