// Opens a file for libdw, with its debug sections decompressed and no descriptor left open.
#ifndef ANALYZE_SYMBOLS_DWARF_FILE_H
#define ANALYZE_SYMBOLS_DWARF_FILE_H

#include "analyze/support/error.h"
#include "analyze/support/memory.h"
#include "analyze/symbols/elf_file.h"

#include <elfutils/libdw.h>

// All zero is a closed file.
struct dwarf_file {
    Dwarf *dwarf;
    struct elf_file *file;
    ARRAY(void *) sections; // those that libelf does not own
};

// Opens `found` again, since libdw learns from a descriptor where to look for split units. Close
// the result even if this fails.
bool dwarf_file_open(struct dwarf_file *opened, const struct elf_file *found, struct error *error);
void dwarf_file_close(struct dwarf_file *opened);

bool has_zstd_sections(const struct elf_file *file);

#endif
