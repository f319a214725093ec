// The functions of one module that could be patched, from its binary and its debug file.
#ifndef ANALYZE_MODEL_PATCHING_CANDIDATES_H
#define ANALYZE_MODEL_PATCHING_CANDIDATES_H

#include "analyze/symbols/file_search.h"
#include "analyze/symbols/module_files.h"

struct candidate {
    uint64_t address;
    uint64_t size_bytes; // 0 if unknown
    const char *symbol;
    bool is_indirect; // it only chooses the real function, as the loader asks
};

struct patchable_module {
    struct module_identity identity;
    struct module_files *files;
    const struct elf_file *binary;      // NULL if it is missing or has changed
    ARRAY(struct candidate) candidates; // by address, with every alias
    bool is_c_library;                  // then only what it exports is listed
};

// The path, the build-id, `search` and `strings` must outlive the result.
struct patchable_module *patchable_module_open(struct module_identity identity,
                                               struct file_search *search,
                                               struct string_table *strings);
void patchable_module_close(struct patchable_module *module);

// Whether the symbol is this name, with or without a version.
bool symbol_is(const char *symbol, const char *name);
// NULL if there is none.
const struct candidate *find_candidate(const struct patchable_module *module, const char *name);
// The first one at or after the address, or the end.
const struct candidate *candidate_from(const struct patchable_module *module, uint64_t address);

#endif
