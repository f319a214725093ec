// Finds a module's binary and its debug files. A file is accepted only when its build-id, its
// checksum, or its size and time show that it belongs to the module that was traced.
#ifndef ANALYZE_SYMBOLS_FILE_SEARCH_H
#define ANALYZE_SYMBOLS_FILE_SEARCH_H

#include "analyze/symbols/build_id_index.h"
#include "analyze/symbols/debuginfod.h"
#include "analyze/symbols/elf_file.h"

struct file_search {
    struct symbol_search places;
    bool has_own_paths; // the modules' paths were made for this process, even those in /proc
    struct build_id_index debug_dir_files; // read when a file is first not found by name
    bool has_read_debug_dirs;
    struct debuginfod server; // asked last
};

void file_search_release(struct file_search *search);

// On NULL, `problem` names the module and says what is at its path instead.
struct elf_file *find_binary(struct file_search *search, const struct module_identity *module,
                             struct error *problem);
// The separate debug file, or NULL. `binary` is NULL when it was not found.
struct elf_file *find_debug_file(struct file_search *search, const struct module_identity *module,
                                 const struct elf_file *binary);
// The file that dwz made of what `owner` shares with others; `link` is from .gnu_debugaltlink.
struct elf_file *find_shared_debug_file(struct file_search *search,
                                        const struct module_identity *link,
                                        const struct elf_file *owner);

// The vDSO, which has no file to miss.
bool is_kernel_module(const struct module_identity *module);

// The caller frees these.
char *directory_of(const char *path);
char *hex_of(const uint8_t *bytes, size_t size);

#endif
