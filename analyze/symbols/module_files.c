#include "analyze/symbols/module_files.h"

#include "analyze/symbols/file_search.h"
#include "analyze/symbols/function_start.h"
#include "analyze/symbols/go_table.h"
#include "analyze/symbols/names.h"

#include <string.h>

struct module_files {
    const struct module_identity *module;
    struct file_search *search;
    struct string_table *strings;
    char *warning;
    struct elf_file *binary;     // NULL if it is missing or has changed
    struct elf_file *debug_file; // NULL if there is none, or no need of one
    struct debug_info *debug_info;
    struct symbol_table symbols;
    struct go_table go_table;
    struct id_map names_by_symbol;
    bool tried_go_table;
    bool tried_debug_file;
    bool tried_debug_info;
    bool tried_symbols;
};

static struct elf_file *debug_file_of(struct module_files *files) {
    if (!files->tried_debug_file)
        files->debug_file = find_debug_file(files->search, files->module, files->binary);
    files->tried_debug_file = true;
    return files->debug_file;
}

static struct debug_info *debug_info_of(struct module_files *files) {
    if (!files->tried_debug_info) {
        struct elf_file *file = files->binary && elf_file_has_dwarf(files->binary)
                                    ? files->binary
                                    : debug_file_of(files);
        files->debug_info = file ? debug_info_open(file, files->search, files->strings) : NULL;
    }
    files->tried_debug_info = true;
    return files->debug_info;
}

const struct symbol_table *module_files_symbols(struct module_files *files) {
    if (!files->tried_symbols && !symbol_table_load(&files->symbols, files->binary, SHT_SYMTAB) &&
        !symbol_table_load(&files->symbols, debug_file_of(files), SHT_SYMTAB))
        symbol_table_load(&files->symbols, files->binary, SHT_DYNSYM);
    files->tried_symbols = true;
    return &files->symbols;
}

struct module_files *module_files_open(const struct module_identity *module,
                                       struct file_search *search, struct string_table *strings) {
    struct module_files *files = xcalloc(1, sizeof *files);
    *files = (struct module_files){.module = module, .search = search, .strings = strings};
    struct error problem;
    files->binary = find_binary(search, module, &problem);
    if (files->binary || is_kernel_module(module))
        return files;
    files->warning =
        debug_file_of(files)
            ? xasprintf("%s; its names come from %s", problem.message, files->debug_file->path)
            : xasprintf("%s; its functions are shown as addresses (see --sysroot and --debug-dir)",
                        problem.message);
    return files;
}

void module_files_close(struct module_files *files) {
    if (!files)
        return;
    debug_info_close(files->debug_info);
    symbol_table_release(&files->symbols);
    go_table_release(&files->go_table);
    id_map_release(&files->names_by_symbol);
    elf_file_close(files->debug_file);
    elf_file_close(files->binary);
    free(files->warning);
    free(files);
}

const struct elf_file *module_files_binary(const struct module_files *files) {
    return files->binary;
}

const char *module_files_warning(const struct module_files *files) {
    return files->warning;
}

const char *module_files_debug_problem(const struct module_files *files) {
    return files->debug_info ? debug_info_problem(files->debug_info) : NULL;
}

static uint32_t symbol_name(struct module_files *files, const char *symbol,
                            char *(*make_readable)(const char *)) {
    uint32_t id = id_map_find(&files->names_by_symbol, (uintptr_t)symbol);
    if (id == NO_ID) {
        char *name = make_readable(symbol);
        id = string_intern(files->strings, name);
        id_map_set(&files->names_by_symbol, (uintptr_t)symbol, id);
        free(name);
    }
    return id;
}

// Go's own table comes first, so that a stripped binary reads the same as any other.
static bool find_go_frames(struct module_files *files, uint64_t address, debug_frames *frames) {
    if (!files->tried_go_table && files->binary)
        go_table_load(&files->go_table, files->binary);
    files->tried_go_table = true;
    return go_table_find(&files->go_table, address, files->strings, frames);
}

static uint32_t take_outermost_name(debug_frames *frames) {
    uint32_t name = frames->count ? frames->items[frames->count - 1].name : NO_ID;
    free(frames->items);
    return name;
}

uint32_t module_files_function(struct module_files *files, uint64_t address, uint64_t *start) {
    *start = address;
    debug_frames frames = {0};
    if (find_go_frames(files, address, &frames))
        return take_outermost_name(&frames);
    const char *symbol = symbol_table_find(module_files_symbols(files), address);
    if (!symbol && files->binary && find_function_start(files->binary, address, start))
        symbol = symbol_table_find_unsized(module_files_symbols(files), *start);
    if (symbol)
        return symbol_name(files, symbol, readable_name);

    if (debug_info_of(files))
        debug_info_find(files->debug_info, address, true, &frames);
    return take_outermost_name(&frames);
}

void module_files_frames(struct module_files *files, uint64_t address, debug_frames *frames) {
    if (!find_go_frames(files, address, frames) && debug_info_of(files))
        debug_info_find(files->debug_info, address, false, frames);
}

struct variable module_files_variable(struct module_files *files, uint64_t address) {
    struct variable variable = symbol_table_find_variable(module_files_symbols(files), address);
    if (variable.name)
        variable.name =
            string_text(files->strings, symbol_name(files, variable.name, readable_variable_name));
    return variable;
}

struct debug_frame module_files_declaration(struct module_files *files, uint64_t start) {
    return debug_info_of(files) ? debug_info_find_variable(files->debug_info, start)
                                : (struct debug_frame){NO_ID, NO_ID, 0};
}
