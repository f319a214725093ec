#include "analyze/symbols/dwarf_names.h"

#include "analyze/support/text.h"
#include "analyze/symbols/names.h"

#include <dwarf.h>
#include <string.h>

// Bounds that end the cycles of a damaged file.
enum { MAX_LINKS = 16, MAX_QUALIFIERS = 64 };

bool tag_holds_functions(int tag) {
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return true;
    default:
        return false;
    }
}

static void learn_parents(struct dwarf_names *names, Dwarf_Die *entry, uint32_t parent, int depth) {
    Dwarf_Die child;
    if (depth > MAX_DWARF_DEPTH || dwarf_child(entry, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (!tag_holds_functions(tag) || tag == DW_TAG_inlined_subroutine)
            continue;
        if (parent != NO_ID)
            id_map_set(&names->parent_by_entry, (uintptr_t)child.addr, parent);
        if (tag == DW_TAG_lexical_block) {
            learn_parents(names, &child, parent, depth + 1);
        } else if (dwarf_haschildren(&child) > 0) {
            ARRAY_PUSH(&names->parents, child);
            learn_parents(names, &child, (uint32_t)names->parents.count - 1, depth + 1);
        }
    } while (dwarf_siblingof(&child, &child) == 0);
}

static bool find_parent(struct dwarf_names *names, Dwarf_Die *entry, Dwarf_Die *parent) {
    Dwarf_Die unit;
    if (!dwarf_diecu(entry, &unit, NULL, NULL))
        return false;
    if (id_map_find(&names->walked_units, (uintptr_t)unit.addr) == NO_ID) {
        id_map_set(&names->walked_units, (uintptr_t)unit.addr, 0);
        int language = dwarf_srclang(&unit);
        if (language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11)
            learn_parents(names, &unit, NO_ID, 0);
    }
    uint32_t index = id_map_find(&names->parent_by_entry, (uintptr_t)entry->addr);
    if (index == NO_ID)
        return false;
    *parent = names->parents.items[index];
    return true;
}

// The entry that stands where the source declared it.
static Dwarf_Die declaration_of(Dwarf_Die entry) {
    for (int i = 0; i < MAX_LINKS; i++) {
        Dwarf_Attribute link;
        Dwarf_Die target;
        if (!(dwarf_attr(&entry, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&entry, DW_AT_specification, &link) ||
              dwarf_attr(&entry, DW_AT_signature, &link)) ||
            !dwarf_formref_die(&link, &target))
            break;
        entry = target;
    }
    return entry;
}

static const char *mangled_name_of(Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    const char *name = NULL;
    if (dwarf_tag(entry) != DW_TAG_subprogram && dwarf_tag(entry) != DW_TAG_inlined_subroutine)
        return NULL;
    if (dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute) ||
        dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute))
        name = dwarf_formstring(&attribute);
    return name && is_mangled(name) ? name : NULL;
}

static char *qualified_name(struct dwarf_names *names, Dwarf_Die *entry, const char *if_unnamed,
                            int depth) {
    const char *mangled = mangled_name_of(entry);
    if (mangled)
        return readable_name(mangled);
    Dwarf_Die declaration = declaration_of(*entry);
    const char *name = dwarf_diename(entry);
    if (!name)
        name = dwarf_diename(&declaration);
    if (!name)
        name = dwarf_tag(entry) == DW_TAG_namespace ? "(anonymous namespace)" : if_unnamed;
    Dwarf_Die parent;
    if (!name || depth == MAX_QUALIFIERS || !find_parent(names, &declaration, &parent))
        return name ? xstrdup(name) : NULL;

    bool is_call = starts_with(name, "operator()");
    char *outer = qualified_name(names, &parent, is_call ? "{lambda}" : "{unnamed}", depth + 1);
    char *whole = xasprintf("%s::%s", outer, name);
    free(outer);
    return whole;
}

char *dwarf_function_name(struct dwarf_names *names, Dwarf_Die *function) {
    return qualified_name(names, function, NULL, 0);
}

void dwarf_names_release(struct dwarf_names *names) {
    free(names->parents.items);
    id_map_release(&names->parent_by_entry);
    id_map_release(&names->walked_units);
}
