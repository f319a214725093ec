#include "collector/stack/v8_copies.h"

#include "collector/languages/runtime.h"
#include "collector/stack/loaded_module.h"

#include <string.h>

enum { MAX_COPIES = 64, COMPARED_BYTES = 32 }; // each worker thread has a copy

// Only clues: a mapping may be gone, or of another file.
static struct {
    _Atomic uintptr_t start;
    _Atomic uintptr_t size_bytes;
    _Atomic uint64_t file_offset;
} copies[MAX_COPIES] LARGE;
static _Atomic uint32_t copy_count;

void v8_note_code_mapping(struct address_range range, uint64_t file_offset) {
    if (!runtimes.v8_code.size || !range.size)
        return;
    uint32_t index = copy_count++ % MAX_COPIES;
    copies[index].start = range.start;
    copies[index].size_bytes = range.size;
    copies[index].file_offset = file_offset;
}

static uintptr_t v8_address_at(uint64_t file_offset) {
    struct loaded_module module;
    if (!module_locate(runtimes.v8_code.start, &module))
        return 0;
    struct segments segments = module_segments(module.link_map);
    for (const Elf64_Phdr *segment = segments.headers; segments.count--; segment++)
        if (segment->p_type == PT_LOAD && file_offset - segment->p_offset < segment->p_filesz)
            return module.link_map->l_addr + segment->p_vaddr + (file_offset - segment->p_offset);
    return 0;
}

uintptr_t v8_original_code(uintptr_t address) {
    for (uint32_t i = 0; i < copy_count && i < MAX_COPIES; i++) {
        uintptr_t offset = address - copies[i].start;
        if (offset >= copies[i].size_bytes)
            continue;
        uintptr_t original = v8_address_at(copies[i].file_offset + offset);
        uint8_t bytes[2][COMPARED_BYTES];
        if (host_copy(bytes[0], address, COMPARED_BYTES) &&
            host_copy(bytes[1], original, COMPARED_BYTES) &&
            memcmp(bytes[0], bytes[1], COMPARED_BYTES) == 0)
            return original;
    }
    return address;
}
