// The program's own anonymous mappings, which bypass malloc, and the calls that take memory away.
#include "collector/scans.h"
#include "collector/stack/v8_copies.h"
#include "preload/allocators/allocator.h"
#include "preload/allocators/unseen.h"
#include "preload/guards.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

// An allocator maps memory while it holds its locks, so these hooks never start the library. What
// it maps is counted as the blocks that it makes of it.
static bool is_the_programs(uintptr_t caller) {
    return library_is_started && !is_allocator_code(caller) && !is_nested_call(caller);
}

static struct address_range range_of(const void *start, size_t size) {
    return (struct address_range){(uintptr_t)start, start == MAP_FAILED ? 0 : size};
}

// tcmalloc has an mmap of its own, through which the program's mapping has just passed for its.
static NOINLINE void note_owner(struct address_range range, uintptr_t caller) {
    if (range.size && is_allocators_request(caller))
        scans_note_allocator_mapping(range);
    else if (range.size)
        scans_note_unmapping(range);
}

ALWAYS_INLINE void *traced_mmap(__typeof__(mmap) *next, void *hint, size_t size, int protection,
                                int flags, int fd, off_t offset) {
    bool traced = is_the_programs(HOOK_CALLER);
    // A reservation of addresses is not memory; but placed over a mapping, it ends that one.
    bool is_memory = flags & MAP_ANONYMOUS && protection != PROT_NONE;
    if (is_memory && flags & MAP_NORESERVE)
        unseen_check_bulk_request(HOOK_CALLER);
    guard_mapping(hint, size, flags);
    struct release release = {0};
    if (traced && !is_memory && flags & MAP_FIXED)
        release_begin(&release, HOOK_CALLER, HOOK_FRAME);
    void *start = next(hint, size, protection, flags, fd, offset);
    if (start == MAP_FAILED && errno == ENOMEM && traced && give_way_for(size))
        start = next(hint, size, protection, flags, fd, offset);
    release_end_unmap(&release, range_of(start, size), range_of(NULL, 0), HOOK_FRAME);
    if (traced && is_memory && start != MAP_FAILED)
        record_mapping(range_of(start, size), HOOK_FRAME);
    note_owner(range_of(start, size), HOOK_CALLER);
    if (protection & PROT_EXEC && !(flags & MAP_ANONYMOUS))
        v8_note_code_mapping(range_of(start, size), (uint64_t)offset);
    return start;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset) {
    return traced_mmap(NEXT(mmap), hint, size, protection, flags, fd, offset);
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset) {
    return traced_mmap(NEXT(mmap64), hint, size, protection, flags, fd, offset);
}

EXPORT int munmap(void *start, size_t size) {
    if (guard_refuses_unmapping(start, size)) {
        errno = EPERM;
        return -1;
    }
    guard_unmapping(start, size);
    scans_note_unmapping(range_of(start, size));
    struct release release = {0};
    if (is_the_programs(HOOK_CALLER))
        release_begin(&release, HOOK_CALLER, HOOK_FRAME);
    int result = NEXT(munmap)(start, size);
    release_end_unmap(&release, range_of(start, result ? 0 : size), range_of(NULL, 0), HOOK_FRAME);
    return result;
}

EXPORT void *mremap(void *start, size_t old_size, size_t size, int flags, ...) {
    enum { LEAVES_OLD_RANGE = 4 }; // MREMAP_DONTUNMAP, which older headers lack
    va_list rest;
    va_start(rest, flags);
    void *target = flags & (MREMAP_FIXED | LEAVES_OLD_RANGE) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    guard_unmapping(start, old_size);
    scans_note_unmapping(range_of(start, old_size));
    struct release release = {0};
    if (is_the_programs(HOOK_CALLER))
        release_begin(&release, HOOK_CALLER, HOOK_FRAME);
    void *moved_to = NEXT(mremap)(start, old_size, size, flags, target);
    release_end_unmap(&release, range_of(start, moved_to == MAP_FAILED ? 0 : old_size),
                      range_of(moved_to, size), HOOK_FRAME);
    note_owner(range_of(moved_to, size), HOOK_CALLER);
    return moved_to;
}

EXPORT int mprotect(void *start, size_t size, int protection) {
    guard_protection(start, size, protection);
    return NEXT(mprotect)(start, size, protection);
}

// The thread may deny itself the key later, without a system call.
EXPORT int pkey_mprotect(void *start, size_t size, int protection, int key) {
    guard_unmapping(start, size);
    return NEXT(pkey_mprotect)(start, size, protection, key);
}

EXPORT int madvise(void *start, size_t size, int advice) {
    guard_advice(start, size, advice);
    return NEXT(madvise)(start, size, advice);
}

EXPORT void *sbrk(intptr_t change) {
    if (change > 0)
        unseen_check_bulk_request(HOOK_CALLER);
    if (change > 0 && !is_allocators_request(HOOK_CALLER))
        scan_facts.program_uses_brk = true;
    return NEXT(sbrk)(change);
}

EXPORT int mlockall(int flags) {
    library_start();
    int result = NEXT(mlockall)(flags);
    if (result < 0 && errno == ENOMEM && give_way_for_locking())
        result = NEXT(mlockall)(flags);
    if (result == 0)
        leave_out_of_locking();
    return result;
}
