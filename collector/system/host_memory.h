// Looking at memory that the host may have unmapped or protected. Makes system calls; safe in
// signal handlers.
#ifndef COLLECTOR_SYSTEM_HOST_MEMORY_H
#define COLLECTOR_SYSTEM_HOST_MEMORY_H

#include "collector/system/compiler.h"

// No page is smaller, so protection never changes inside one of these.
enum { SMALLEST_PAGE_BYTES = 4096 };

ALWAYS_INLINE uintptr_t page_start(uintptr_t address) {
    return address & -(uintptr_t)SMALLEST_PAGE_BYTES;
}

// Saves asking about the same pages again. Zero it for each short piece of work: an answer does not
// last.
struct checked_pages {
    struct address_range readable;
};

bool host_is_readable(struct checked_pages *checked, const void *start, size_t size_bytes);
// The length of a text, up to `limit`; -1 if it runs into memory that cannot be read.
long host_text_length(struct checked_pages *checked, const char *text, size_t limit);

// For a module's code and tables, which are read too often to ask each time. These answers last
// until a hook sees the host take the pages away, or the loader may have unloaded a module.
bool module_part_is_readable(const void *start, size_t size_bytes);
void module_parts_forget(struct address_range range);
void module_parts_forget_all(void);

// The kernel makes this copy, so it is safe even while another thread unmaps the memory.
bool host_copy(void *to, uintptr_t from, size_t size_bytes);

#endif
