// Tells whose a module is, by its path: the user's, or part of something that was installed.
#ifndef ANALYZE_MODEL_NAMING_MODULE_ORIGINS_H
#define ANALYZE_MODEL_NAMING_MODULE_ORIGINS_H

#include "analyze/read/trace.h"
#include "analyze/support/string_table.h"

// In rising order of blame.
enum origin {
    ORIGIN_RUNTIME, // the loader, the C, C++ or Rust runtime, or an allocator
    ORIGIN_LIBRARY, // an installed library
    ORIGIN_PROGRAM, // an installed executable, or the library that bears its name
    ORIGIN_PLUGIN,  // an installed plug-in, or a library in a folder of its own
    ORIGIN_USER,
};

// Adds what the trace's executables are called without a version: "python" for python3.11. For
// a language's runtime, it also adds the path and that of the folder with its libraries.
void gather_program_names(const struct trace *trace, struct string_table *names);
enum origin module_origin(struct string_table *program_names, const char *path);

bool is_runtime_module(const char *path);
// ORIGIN_USER if a source file's path does not show it to be anyone else's.
enum origin source_file_origin(const char *path);

#endif
