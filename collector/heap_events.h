// Records allocations, frees and mappings. An allocation is reported after the real call and a free
// before it, so an address that passes between threads keeps its order. Keeps errno; takes no lock.
#ifndef COLLECTOR_HEAP_EVENTS_H
#define COLLECTOR_HEAP_EVENTS_H

#include "collector/recorder.h"

void record_allocation(const void *block, size_t size, const uintptr_t *hook_frame);
void record_free(const void *block, uintptr_t caller, const uintptr_t *hook_frame);

void record_pool_allocation(const char *pool, const void *block, size_t size,
                            const uintptr_t *hook_frame);
void record_pool_free(const char *pool, const void *block, uintptr_t caller);

// A call that may give memory up, and whose outcome is known only afterwards. Its time is taken
// before the real call, and the thread holds its recorder throughout.
struct release {
    struct recorder *recorder; // NULL if nothing is being recorded
    uint32_t caller_frame;
    struct heap_stamp stamp;
};

void release_begin(struct release *release, uintptr_t caller, const uintptr_t *hook_frame);
// Either block may be NULL: it was not freed or allocated, or not sampled.
void release_end_realloc(const struct release *release, const void *freed, const void *allocated,
                         size_t size, const uintptr_t *hook_frame);
// Either range may be empty; with both, the call was mremap.
void release_end_unmap(const struct release *release, struct address_range unmapped,
                       struct address_range mapped, const uintptr_t *hook_frame);

void record_mapping(struct address_range mapped, const uintptr_t *hook_frame);

#endif
