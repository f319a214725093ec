// jemalloc's own interface. Programs test for these functions with weak references, and find ours
// even without jemalloc; so in that case they work on top of malloc.
#include "preload/allocator.h"
#include "preload/start.h"

#include <malloc.h>

enum { FLAG_ALIGNMENT_LOG_MASK = 0x3f, FLAG_ZERO = 0x40, MALLOC_ALIGNMENT = 16 };

EXPORT void *mallocx(size_t size, int flags);
EXPORT void *rallocx(void *block, size_t size, int flags);
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);
EXPORT size_t sallocx(const void *block, int flags);
EXPORT void dallocx(void *block, int flags);
EXPORT void sdallocx(void *block, size_t size, int flags);

static struct {
    __typeof__(mallocx) *mallocx;
    __typeof__(rallocx) *rallocx;
    __typeof__(xallocx) *xallocx;
    __typeof__(sallocx) *sallocx;
    __typeof__(dallocx) *dallocx;
    __typeof__(sdallocx) *sdallocx;
} next;

static void *mallocx_by_malloc(size_t size, int flags) {
    size_t alignment = (size_t)1 << (flags & FLAG_ALIGNMENT_LOG_MASK);
    void *block = alignment > MALLOC_ALIGNMENT ? memalign(alignment, size) : malloc(size);
    return block && flags & FLAG_ZERO ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *rallocx_by_malloc(void *block, size_t size, int flags) {
    void *moved_to = mallocx_by_malloc(size, flags);
    if (moved_to) {
        size_t old_size = malloc_usable_size(block);
        memcpy(moved_to, block, old_size < size ? old_size : size);
        free(block);
    }
    return moved_to;
}

void *mallocx(size_t size, int flags) {
    library_start();
    return next.mallocx ? TRACE_ALLOCATION(size, next.mallocx(size, flags))
                        : mallocx_by_malloc(size, flags);
}

void *rallocx(void *block, size_t size, int flags) {
    if (!next.rallocx)
        return rallocx_by_malloc(block, size, flags);
    struct reallocation reallocation = reallocation_begin(block, size, HOOK_CALLER, HOOK_FRAME);
    void *moved_to = next.rallocx(block, size, flags);
    reallocation_end(&reallocation, block, moved_to, moved_to, size, HOOK_FRAME);
    return moved_to;
}

size_t sallocx(const void *block, int flags) {
    return next.sallocx ? next.sallocx(block, flags) : malloc_usable_size((void *)block);
}

// It resizes in place, to as much of `extra` as it can, and returns the size that the block now
// has.
size_t xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t old_size = sallocx(block, flags);
    if (!next.xallocx)
        return old_size;
    struct reallocation reallocation = reallocation_begin(block, size, HOOK_CALLER, HOOK_FRAME);
    size_t new_size = next.xallocx(block, size, extra, flags);
    bool resized = new_size >= size && (new_size != old_size || old_size - size <= extra);
    size_t granted = resized && new_size - size < extra ? new_size : size + extra;
    reallocation_end(&reallocation, block, resized, resized ? block : NULL, granted, HOOK_FRAME);
    return new_size;
}

void dallocx(void *block, int flags) {
    if (next.dallocx)
        TRACE_FREE(block, HOOK_CALLER, next.dallocx(block, flags));
    else
        free(block);
}

void sdallocx(void *block, size_t size, int flags) {
    if (next.sdallocx)
        TRACE_FREE(block, HOOK_CALLER, next.sdallocx(block, size, flags));
    else
        free(block);
}

void jemalloc_hooks_start(void) {
    next.mallocx = next_symbol("mallocx");
    if (!next.mallocx)
        return;
    next.rallocx = next_symbol("rallocx");
    next.xallocx = next_symbol("xallocx");
    next.sallocx = next_symbol("sallocx");
    next.dallocx = next_symbol("dallocx");
    next.sdallocx = next_symbol("sdallocx");
}
