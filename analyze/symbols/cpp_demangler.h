// LLVM's demangler of C++ names, callable from C. One thread at a time.
#ifndef ANALYZE_SYMBOLS_CPP_DEMANGLER_H
#define ANALYZE_SYMBOLS_CPP_DEMANGLER_H

#include <stddef.h>

// Writes the name, without return types, constraints or a final NUL, and returns its length: 0 if
// the symbol is not understood. A name that does not fit ends with the last word that does.
size_t cpp_demangle(const char *symbol, char *text, size_t capacity);

#endif
