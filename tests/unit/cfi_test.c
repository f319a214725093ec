#include "collector/stack/cfi.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

// libdw gives a saved register as the CFA plus an offset.
static bool register_agrees(const struct cfi_row *row, Dwarf_Frame *expected, int number) {
    Dwarf_Op room[3], *ops = NULL;
    size_t count = 0;
    struct cfi_rule rule = row->rules.registers[number];
    dwarf_frame_register(expected, number, room, &ops, &count);
    if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
        return rule.place == CFI_AT_CFA_OFFSET && rule.offset == (int64_t)ops[1].number;
    return rule.place != CFI_AT_CFA_OFFSET;
}

// It gives a plain rule as one DW_OP_bregx.
static bool agrees(const struct cfi_row *row, Dwarf_Frame *expected) {
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    struct cfi_rule cfa = row->rules.cfa;
    if (dwarf_frame_cfa(expected, &ops, &count) != 0)
        return false;
    if (count != 1 || ops[0].atom != DW_OP_bregx)
        return cfa.place == CFI_IS_EXPRESSION;
    if (cfa.base_register != ops[0].number || cfa.offset != (int64_t)ops[0].number2)
        return false;
    return register_agrees(row, expected, CFI_RBP) &&
           register_agrees(row, expected, CFI_RETURN_COLUMN);
}

TEST(rules_equal_those_of_libdw_throughout_the_c_library) {
    struct dl_find_object module;
    CU_ASSERT_FATAL(_dl_find_object(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &module) == 0);
    int fd = open(module.dlfo_link_map->l_name, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *oracle = dwarf_getcfi_elf(elf);
    size_t compared = 0;
    size_t different = 0;
    for (char *code = module.dlfo_map_start; code < (char *)module.dlfo_map_end; code += 13) {
        struct cfi_row row;
        Dwarf_Frame *expected = NULL;
        uintptr_t address = (uintptr_t)code - module.dlfo_link_map->l_addr;
        bool known = dwarf_cfi_addrframe(oracle, address, &expected) == 0;
        compared += known;
        different += cfi_find_row(module.dlfo_eh_frame, (uintptr_t)code, &row) != known ||
                     (known && !agrees(&row, expected));
        free(expected);
    }
    CU_ASSERT(compared > 50000);
    CU_ASSERT_EQUAL(different, 0);
    dwarf_cfi_end(oracle);
    elf_end(elf);
    close(fd);
}
