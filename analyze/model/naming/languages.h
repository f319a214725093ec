// Tells whose a function of Python, JavaScript, Java or Go is. docs/reference/languages.md states
// the rules.
#ifndef ANALYZE_MODEL_NAMING_LANGUAGES_H
#define ANALYZE_MODEL_NAMING_LANGUAGES_H

#include "analyze/model/naming/module_origins.h"

// An installed package is ORIGIN_PLUGIN, and the standard library ORIGIN_LIBRARY.
enum origin code_origin(const struct code_name *name);
// A C function with which Python or V8 only gets from one function of the program to the next.
bool is_interpreter_glue(const char *short_name);

// Of Go's runtime or standard library, or a stub on the C side of cgo. `file` may be NULL.
bool is_go_library_function(const char *name, const char *file);
// What C.malloc and the like stand for.
bool is_cgo_wrapper(const char *name);

#endif
