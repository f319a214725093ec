#include "analyze/symbols/dwarf_variables.h"

#include "analyze/symbols/dwarf_names.h"
#include "analyze/symbols/symbolizer.h"

#include <dwarf.h>

// In split DWARF the operand is an index into a table of addresses.
static bool read_operand(Dwarf_Attribute *location, const Dwarf_Op *operation, uint64_t *value) {
    Dwarf_Attribute indexed;
    *value = operation->number;
    switch (operation->atom) {
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return dwarf_getlocation_attr(location, operation, &indexed) == 0 &&
               dwarf_formaddr(&indexed, value) == 0;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return dwarf_getlocation_attr(location, operation, &indexed) == 0 &&
               dwarf_formudata(&indexed, value) == 0;
    default:
        return true;
    }
}

static bool is_address(uint8_t atom) {
    return atom == DW_OP_addr || atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index;
}

static bool is_thread_local(uint8_t atom) {
    return atom == DW_OP_form_tls_address || atom == DW_OP_GNU_push_tls_address;
}

static bool find_start(Dwarf_Die *variable, uint64_t *start) {
    Dwarf_Attribute location;
    Dwarf_Block bytes;
    Dwarf_Op *operations;
    size_t count;
    // libdw keeps each expression that it decodes, and most are those of local variables.
    if (dwarf_formblock(dwarf_attr(variable, DW_AT_location, &location), &bytes) != 0 ||
        !bytes.length ||
        !(is_address(bytes.data[0]) || is_thread_local(bytes.data[bytes.length - 1])) ||
        dwarf_getlocation(&location, &operations, &count) != 0 ||
        !read_operand(&location, operations, start))
        return false;
    if (count != 2 || !is_thread_local(operations[1].atom))
        return count == 1 && is_address(operations[0].atom);
    *start += THREAD_LOCAL_BASE;
    return true;
}

static void add_children(struct dwarf_variables *variables, Dwarf_Die *parent, int depth) {
    Dwarf_Die entry;
    if (depth > MAX_DWARF_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        uint32_t next = (uint32_t)variables->entries.count;
        uint64_t start;
        if (tag == DW_TAG_variable && find_start(&entry, &start) &&
            id_map_intern(&variables->ids_by_start, start, next) == next)
            ARRAY_PUSH(&variables->entries, entry);
        else if (tag_holds_functions(tag))
            add_children(variables, &entry, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

void dwarf_variables_add_unit(struct dwarf_variables *variables, Dwarf_Die *unit) {
    add_children(variables, unit, 0);
}

Dwarf_Die *dwarf_variables_find(const struct dwarf_variables *variables, uint64_t start) {
    uint32_t id = id_map_find(&variables->ids_by_start, start);
    return id == NO_ID ? NULL : &variables->entries.items[id];
}

void dwarf_variables_release(struct dwarf_variables *variables) {
    free(variables->entries.items);
    id_map_release(&variables->ids_by_start);
}
