// What the loader has mapped: finding the module at an address, and reading its headers. Takes no
// lock, not even the loader's, and does not allocate. Makes system calls.
#ifndef COLLECTOR_STACK_LOADED_MODULE_H
#define COLLECTOR_STACK_LOADED_MODULE_H

#include "collector/system/host_memory.h"

#include <link.h>

struct loaded_module {
    struct address_range range;
    const struct link_map *link_map;
    const void *eh_frame_header; // NULL if it has none
};

bool module_locate(uintptr_t address, struct loaded_module *module);
// The addresses of the module that holds `address`; empty if there is none.
struct address_range module_range_of(const void *address);

struct segments {
    const Elf64_Phdr *headers;
    size_t count; // 0 if they cannot be read
};

struct segments module_segments(const struct link_map *module);
// The last read-only segment, where linkers put string literals.
struct address_range module_literals(const struct link_map *module);
// These two return its length, which is 0 if the module has none.
size_t module_note(const struct link_map *module, const char *owner, uint32_t type,
                   const uint8_t **contents);
size_t module_build_id(const struct link_map *module, const uint8_t **build_id);
// Writes the module's absolute path, without a NUL, and returns its length.
size_t module_path(const struct link_map *module, char *path, size_t capacity);

// The loader frees a module's link_map when it unloads it, whether dlclose asked for that or the C
// library did. So the free hook reports every block that the loader frees; in a sampled process, at
// least the link_maps that module_locate has returned.
void modules_note_loader_free(const void *block);
uint64_t modules_loader_free_count(void);
// The block of that number, or NULL if it is not known any more, or not yet.
const void *modules_loader_freed(uint64_t number);

#endif
