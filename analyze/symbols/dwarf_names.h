// Names a function from its DWARF entry. gcc gives no mangled name to static functions and lambdas,
// so theirs are put together from the namespaces and classes around them.
#ifndef ANALYZE_SYMBOLS_DWARF_NAMES_H
#define ANALYZE_SYMBOLS_DWARF_NAMES_H

#include "analyze/support/id_map.h"
#include "analyze/support/memory.h"

#include <elfutils/libdw.h>

// Entries nested deeper than this are not visited.
enum { MAX_DWARF_DEPTH = 1024 };

// DWARF has no links to parents, so a unit is walked once to learn them. All zero is empty.
struct dwarf_names {
    ARRAY(Dwarf_Die) parents;
    struct id_map parent_by_entry;
    struct id_map walked_units;
};

// For a subprogram or an inlined subroutine. NULL if it has no name; the caller frees it.
char *dwarf_function_name(struct dwarf_names *names, Dwarf_Die *function);
void dwarf_names_release(struct dwarf_names *names);

// Whether functions can be declared or defined inside an entry with this tag.
bool tag_holds_functions(int tag);

#endif
