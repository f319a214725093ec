// Tells the functions of the C++ and Rust standard libraries by their names.
#ifndef ANALYZE_MODEL_NAMING_LIBRARY_NAMES_H
#define ANALYZE_MODEL_NAMING_LIBRARY_NAMES_H

#include "analyze/symbols/symbolizer.h"

// `file` is the function's source file, or NULL.
bool is_standard_library_function(const struct function *function, const char *file);

#endif
