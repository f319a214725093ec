// Turns symbol names into the names that people read. Each new text is the caller's to free.
#ifndef ANALYZE_SYMBOLS_NAMES_H
#define ANALYZE_SYMBOLS_NAMES_H

#include <stdbool.h>
#include <stddef.h>

// Longer symbols and longer results are cut.
enum { MAX_SYMBOL_BYTES = 16384 };

// Whether it looks like a C++ or Rust symbol.
bool is_mangled(const char *symbol);
// Demangled, without a return type, a symbol version or a clone suffix such as ".isra.0".
char *readable_name(const char *symbol);
// The same, and without ABI tags or the number that gcc gives a C function's static variable.
char *readable_variable_name(const char *symbol);
// A readable name without its parameters, template arguments and ABI tags.
char *shortened_name(const char *name);
// Whether a readable name has a list of parameters, as C++'s have and Rust's have not.
bool has_parameters(const char *name);
// The first place in a readable name where the text starts in a part that its short form shows, or
// NULL. `compare` is strncmp or strncasecmp.
const char *find_in_name(const char *name, const char *text, size_t length,
                         int (*compare)(const char *, const char *, size_t));

#endif
