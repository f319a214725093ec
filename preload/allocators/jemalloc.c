// jemalloc's own interface.
#include "preload/allocators/allocator.h"

ALLOCATING_HOOK(mallocx, (size_t size, int flags), (size, flags), size)
ALLOCATING_HOOK(__aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
MOVING_HOOK(rallocx, (void *block, size_t size, int flags), (block, size, flags), size, false)
FREEING_HOOK(dallocx, (void *block, int flags), (block, flags))
FREEING_HOOK(sdallocx, (void *block, size_t size, int flags), (block, size, flags))

size_t sallocx(const void *block, int flags);
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);

// It resizes in place, to as much of `extra` as it can, and returns the size that the block now
// has.
size_t xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t old_size = NEXT(sallocx)(block, flags);
    struct reallocation reallocation;
    reallocation_begin(&reallocation, block, size, HOOK_CALLER, HOOK_FRAME);
    size_t new_size = NEXT(xallocx)(block, size, extra, flags);
    bool resized = new_size >= size && (new_size != old_size || old_size - size <= extra);
    size_t granted = resized && new_size - size < extra ? new_size : size + extra;
    reallocation_end(&reallocation, block, resized, resized ? block : NULL, granted, HOOK_FRAME);
    return new_size;
}
