// The names of generated code, in the spellings of Python, V8 and the JVM. All zero is an empty
// table.
#ifndef ANALYZE_READ_CODE_NAMES_H
#define ANALYZE_READ_CODE_NAMES_H

#include "analyze/support/string_table.h"

#include <stdbool.h>

enum code_kind {
    CODE_OTHER, // of a runtime whose spelling is not known
    CODE_STUB,  // a runtime's own
    CODE_PYTHON,
    CODE_JAVASCRIPT,
    CODE_JAVA,
};

// One function, however often and in whichever process it was compiled. The texts never move.
struct code_name {
    const char *function; // not empty
    const char *file;     // NULL when unknown
    uint32_t line;        // at which the function starts; 0 when unknown
    enum code_kind kind;
    // RUNTIME_INLINES and the like, for the compilers that made code of this name.
    uint32_t inliners;
};

struct code_names {
    ARRAY(struct code_name) all; // by id
    struct string_table keys;
};

// `runtime` has the process's enum runtime_flag. Takes any bytes; NO_ID if they hold no name.
uint32_t code_name_intern(struct code_names *names, const char *text, size_t length,
                          uint32_t runtime);
void code_names_release(struct code_names *names);

#endif
