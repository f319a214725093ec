#include "analyze/model/patching/candidates.h"

#include "analyze/support/pattern.h"

#include <sys/stat.h>

static int compare_candidates(const void *left_item, const void *right_item) {
    const struct candidate *left = left_item, *right = right_item;
    return compare_numbers(left->address, right->address)
               ?: compare_numbers(strspn(left->symbol, "_"), strspn(right->symbol, "_"))
               ?: strcmp(left->symbol, right->symbol);
}

static void list_candidates(struct patchable_module *module, const struct symbol_table *table) {
    GElf_Sym symbol;
    for (int i = 0; table->entries && gelf_getsym(table->entries, i, &symbol); i++) {
        int kind = GELF_ST_TYPE(symbol.st_info);
        if ((kind == STT_FUNC || kind == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_name && symbol.st_name < table->names_bytes)
            ARRAY_PUSH(&module->candidates,
                       (struct candidate){symbol.st_value, symbol.st_size,
                                          table->names + symbol.st_name, kind == STT_GNU_IFUNC});
    }
    ARRAY_SORT(&module->candidates, compare_candidates);
}

struct patchable_module *patchable_module_open(struct module_identity identity,
                                               struct file_search *search,
                                               struct string_table *strings) {
    static const char *const c_libraries[] = {"^libc.so",       "^libc-2.",  "^libpthread.so",
                                              "^libpthread-2.", "^libdl.so", "^libdl-2."};
    struct patchable_module *module = xcalloc(1, sizeof *module);
    struct stat status;
    if (!identity.build_id_bytes && !identity.file_bytes && stat(identity.path, &status) == 0) {
        identity.file_bytes = (uint64_t)status.st_size;
        identity.file_mtime_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
    module->identity = identity;
    module->files = module_files_open(&module->identity, search, strings);
    module->binary = module_files_binary(module->files);
    module->is_c_library = MATCHES_ANY(c_libraries, basename(identity.path));
    struct symbol_table exported = {0};
    if (module->binary && module->is_c_library)
        symbol_table_load(&exported, module->binary, SHT_DYNSYM);
    if (module->binary)
        list_candidates(module,
                        module->is_c_library ? &exported : module_files_symbols(module->files));
    symbol_table_release(&exported);
    return module;
}

void patchable_module_close(struct patchable_module *module) {
    free(module->candidates.items);
    module_files_close(module->files);
    free(module);
}

bool symbol_is(const char *symbol, const char *name) {
    size_t length = strlen(name);
    return strncmp(symbol, name, length) == 0 && (!symbol[length] || symbol[length] == '@');
}

const struct candidate *find_candidate(const struct patchable_module *module, const char *name) {
    for (size_t i = 0; i < module->candidates.count; i++)
        if (module->candidates.items[i].symbol[0] == name[0] &&
            symbol_is(module->candidates.items[i].symbol, name))
            return &module->candidates.items[i];
    return NULL;
}

const struct candidate *candidate_from(const struct patchable_module *module, uint64_t address) {
    size_t low = 0;
    for (size_t high = module->candidates.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (module->candidates.items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return module->candidates.items + low;
}
