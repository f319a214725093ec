// Answers questions about one module from the files on this machine, opening each only when needed.
#ifndef ANALYZE_SYMBOLS_MODULE_FILES_H
#define ANALYZE_SYMBOLS_MODULE_FILES_H

#include "analyze/symbols/debug_info.h"
#include "analyze/symbols/symbol_table.h"

struct module_files;

// Looks for the binary, and never fails. The arguments must outlive the result.
struct module_files *module_files_open(const struct module_identity *module,
                                       struct file_search *search, struct string_table *strings);
// `files` may be NULL.
void module_files_close(struct module_files *files);

// NULL if it is missing or has changed.
const struct elf_file *module_files_binary(const struct module_files *files);
// The fullest table that the binary or its debug file has.
const struct symbol_table *module_files_symbols(struct module_files *files);

// NULL when the binary was found.
const char *module_files_warning(const struct module_files *files);
// As debug_info_problem(); NULL too until the debug information is needed.
const char *module_files_debug_problem(const struct module_files *files);
// The id of the name of the function that holds the address. Without one: NO_ID, and `start` is the
// function's start if that is known, and otherwise the address.
uint32_t module_files_function(struct module_files *files, uint64_t address, uint64_t *start);
// As debug_info_find(), but the outermost frame may be unnamed.
void module_files_frames(struct module_files *files, uint64_t address, debug_frames *frames);
// As symbolizer_variable().
struct variable module_files_variable(struct module_files *files, uint64_t address);
// As debug_info_find_variable().
struct debug_frame module_files_declaration(struct module_files *files, uint64_t start);

#endif
