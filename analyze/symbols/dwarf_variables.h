// The DWARF entries of variables that have a fixed place, by their start as symbolizer.h counts it.
#ifndef ANALYZE_SYMBOLS_DWARF_VARIABLES_H
#define ANALYZE_SYMBOLS_DWARF_VARIABLES_H

#include "analyze/support/id_map.h"
#include "analyze/support/memory.h"

#include <elfutils/libdw.h>

// All zero is empty.
struct dwarf_variables {
    ARRAY(Dwarf_Die) entries;
    struct id_map ids_by_start;
};

void dwarf_variables_add_unit(struct dwarf_variables *variables, Dwarf_Die *unit);
// NULL if there is none. It moves when a unit is added.
Dwarf_Die *dwarf_variables_find(const struct dwarf_variables *variables, uint64_t start);
void dwarf_variables_release(struct dwarf_variables *variables);

#endif
