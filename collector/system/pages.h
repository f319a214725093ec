// The recorder's own memory, straight from the kernel: zeroed, and resident only once touched.
#ifndef COLLECTOR_SYSTEM_PAGES_H
#define COLLECTOR_SYSTEM_PAGES_H

#include "collector/system/compiler.h"

// NULL when there is no memory.
void *pages_map(size_t size_bytes);
// `pages` may be NULL.
void pages_unmap(void *pages, size_t size_bytes);
// The host may keep its own pointers in these from now on, so a scan must read them.
void pages_hand_to_host(void *pages, size_t size_bytes);
// Puts fresh private pages in the place of a mapping. Does nothing if `pages` is not a page's
// start.
void pages_replace(void *pages, size_t size_bytes);
// Part of a file, shared and writable. NULL on failure.
void *pages_map_file(int fd, uint64_t offset, size_t size_bytes);

struct growing_pages {
    void *start;
    size_t size_bytes;
};

bool pages_grow(struct growing_pages *pages, size_t size_bytes);
void pages_release(struct growing_pages *pages);

// Grows to at least `size_bytes`, keeping the contents, which may move.
ALWAYS_INLINE bool pages_reserve(struct growing_pages *pages, size_t size_bytes) {
    return likely(size_bytes <= pages->size_bytes) || pages_grow(pages, size_bytes);
}

// The host has called mlockall. What is mapped from now on is left out of that.
void pages_stay_unlocked(void);
// The address space that these functions have taken and not given back.
uint64_t pages_mapped_bytes(void);
const struct range_list *pages_list(void);

// An estimate of the private memory that the recorder has touched, to tell it from the host's.
void pages_note_touched(size_t size_bytes);
uint64_t pages_touched_bytes(void);

#endif
