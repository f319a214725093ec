// The program's own anonymous mappings: memory that bypasses malloc.
#include "preload/allocator.h"
#include "preload/start.h"

#include <stdarg.h>
#include <sys/mman.h>

static void *result_or_failure(long result) {
    if (!kernel_failed(result))
        return (void *)result;
    errno = (int)-result;
    return MAP_FAILED;
}

// An allocator maps memory while it holds its locks, so these hooks never start the library. Until
// something else has, they go straight to the kernel.
static void *kernel_mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    return result_or_failure(KERNEL(mmap, hint, size, protection, flags, fd, offset));
}

static int kernel_munmap(void *start, size_t size) {
    return result_or_failure(KERNEL(munmap, start, size)) == MAP_FAILED ? -1 : 0;
}

static void *kernel_mremap(void *start, size_t old_size, size_t size, int flags, void *target) {
    return result_or_failure(KERNEL(mremap, start, old_size, size, flags, target));
}

static __typeof__(mmap) *next_mmap = kernel_mmap;
static __typeof__(munmap) *next_munmap = kernel_munmap;
static __typeof__(mremap) *next_mremap;

// What an allocator maps is counted as the blocks that it makes of it.
static bool is_the_programs(uintptr_t caller) {
    return library_is_started && !range_holds(&allocator_code, caller) && !is_nested_call(caller);
}

static struct address_range range_of(const void *start, size_t size) {
    return (struct address_range){(uintptr_t)start, start == MAP_FAILED ? 0 : size};
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    bool traced = is_the_programs(HOOK_CALLER);
    // A reservation of addresses is not memory; but placed over a mapping, it ends that one.
    bool is_memory = flags & MAP_ANONYMOUS && protection != PROT_NONE;
    struct release release = {0};
    if (traced && !is_memory && flags & MAP_FIXED)
        release = release_begin(HOOK_CALLER, HOOK_FRAME);
    void *start = next_mmap(hint, size, protection, flags, fd, offset);
    release_end_unmap(&release, range_of(start, size), range_of(NULL, 0), HOOK_FRAME);
    if (traced && is_memory && start != MAP_FAILED)
        record_mapping(range_of(start, size), HOOK_FRAME);
    return start;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size) {
    struct release release = {0};
    if (is_the_programs(HOOK_CALLER))
        release = release_begin(HOOK_CALLER, HOOK_FRAME);
    int result = next_munmap(start, size);
    release_end_unmap(&release, range_of(start, result ? 0 : size), range_of(NULL, 0), HOOK_FRAME);
    return result;
}

EXPORT void *mremap(void *start, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    struct release release = {0};
    if (is_the_programs(HOOK_CALLER))
        release = release_begin(HOOK_CALLER, HOOK_FRAME);
    void *moved_to = next_mremap ? next_mremap(start, old_size, size, flags, target)
                                 : kernel_mremap(start, old_size, size, flags, target);
    release_end_unmap(&release, range_of(start, moved_to == MAP_FAILED ? 0 : old_size),
                      range_of(moved_to, size), HOOK_FRAME);
    return moved_to;
}

void mapping_hooks_start(void) {
    next_mmap = next_symbol("mmap");
    next_munmap = next_symbol("munmap");
    next_mremap = next_symbol("mremap");
}
