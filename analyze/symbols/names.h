// Turns symbol names into the names that people read. Each result is the caller's to free.
#ifndef ANALYZE_SYMBOLS_NAMES_H
#define ANALYZE_SYMBOLS_NAMES_H

#include <stdbool.h>

// Longer symbols and longer results are cut.
enum { MAX_SYMBOL_BYTES = 16384 };

// Whether it looks like a C++ or Rust symbol.
bool is_mangled(const char *symbol);
// Demangled, without a return type, a symbol version or a clone suffix such as ".isra.0".
char *readable_name(const char *symbol);
// A readable name without its parameters, template arguments and ABI tags.
char *shortened_name(const char *name);

#endif
