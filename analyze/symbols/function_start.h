// Finds where a function starts from the unwind tables, which stripping leaves in place.
#ifndef ANALYZE_SYMBOLS_FUNCTION_START_H
#define ANALYZE_SYMBOLS_FUNCTION_START_H

#include "analyze/symbols/elf_file.h"

// False when no entry of .eh_frame covers the address.
bool find_function_start(const struct elf_file *binary, uint64_t address, uint64_t *start);
bool find_function_extent(const struct elf_file *binary, uint64_t address, uint64_t *start,
                          uint64_t *end);

// The file's bytes for `size` bytes of memory, or NULL.
const uint8_t *bytes_at(Elf *elf, uint64_t address, uint64_t size);

#endif
