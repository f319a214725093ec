// The C library's `syscall`, by which programs make the calls that it has, or had, no function for.
#include "collector/cpu_signal.h"
#include "collector/lifecycle.h"
#include "collector/scans.h"
#include "preload/allocators/allocator.h"
#include "preload/guards.h"
#include "preload/scan_hooks.h"

#define SPANTRACE_BUILDING_LIBRARY
#include "preload/spantrace.h"

#include <stdarg.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 6 };

static int bare_close(int fd) {
    return (int)NEXT(syscall)(SYS_close, fd);
}

static int bare_close_range(unsigned first, unsigned last, int flags) {
    return (int)NEXT(syscall)(SYS_close_range, first, last, flags);
}

static long set_sample_action(const long *arguments) {
    long result = sample_signal_set_action((uintptr_t)arguments[1], (uintptr_t)arguments[2]);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : 0;
}

static bool replaces_descriptor(long number) {
#ifdef SYS_dup2
    if (number == SYS_dup2)
        return true;
#endif
    return number == SYS_dup3;
}

static void prepare_for(long number, const long *arguments) {
    const void *start = (const void *)arguments[0];
    size_t size = (size_t)arguments[1];
    switch (number) {
    case SYS_munmap:
    case SYS_mremap:
        scans_note_unmapping((struct address_range){(uintptr_t)start, size});
        return guard_unmapping(start, size);
    case SYS_seccomp:
        return scans_note_filter();
    case SYS_prctl:
        return scan_hooks_note_prctl(arguments[0], (unsigned long)arguments[1]);
    case SYS_pkey_mprotect:
        return guard_unmapping(start, size);
    case SYS_mmap:
        return guard_mapping(start, size, (int)arguments[3]);
    case SYS_mprotect:
        return guard_protection(start, size, (int)arguments[2]);
    case SYS_madvise:
        return guard_advice(start, size, (int)arguments[2]);
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
    case SYS_pivot_root:
        return lifecycle_before_losing_access();
    case SYS_exit_group:
        library_start();
        return lifecycle_exit((int)arguments[0], NULL);
    default:
        return;
    }
}

EXPORT long syscall(long number, ...) {
    long all[MAX_ARGUMENTS];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        all[i] = va_arg(rest, long);
    va_end(rest);
    if (number == SPANTRACE_LOOK_UP_CALL_) {
        *(void **)all[1] = first_symbol((const char *)all[0]);
        return 0;
    }
    if (number == SYS_close)
        return guarded_close((int)all[0], bare_close);
    if (number == SYS_close_range)
        return guarded_close_range((unsigned)all[0], (unsigned)all[1], (int)all[2],
                                   bare_close_range);
    if (number == SYS_rt_sigaction && (int)all[0] == SAMPLE_SIGNAL && process.settings.cpu_hz)
        return set_sample_action(all);
    prepare_for(number, all);
    if (replaces_descriptor(number))
        guard_begin_replacing((int)all[1]);
    long result = NEXT(syscall)(number, all[0], all[1], all[2], all[3], all[4], all[5]);
    if (replaces_descriptor(number))
        guard_end_replacing();
    if (number == SYS_mmap && result != -1 && is_allocators_request(HOOK_CALLER))
        scans_note_allocator_mapping((struct address_range){(uintptr_t)result, (size_t)all[1]});
    return result;
}
