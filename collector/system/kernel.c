#include "collector/system/kernel.h"

#include <signal.h>
#include <sys/resource.h>
#include <time.h>

long kernel_pid(void) {
    return KERNEL_SURELY(getpid);
}

long kernel_tid(void) {
    return KERNEL_SURELY(gettid);
}

void kernel_close(int fd) {
    // The kernel's own errors come after it has closed the descriptor, and then the number may be
    // the host's already.
    long result = KERNEL(close, fd);
    if (result == -EPERM || result == -ENOSYS || result == -EACCES || result == -ENOMEM)
        KERNEL(close, fd);
}

void sleep_us(long duration_us) {
    struct timespec duration = {duration_us / 1000000, duration_us % 1000000 * 1000};
    KERNEL(clock_nanosleep, CLOCK_MONOTONIC, 0, &duration);
}

uint64_t signals_block(void) {
    // A seccomp filter that traps a call kills the process if SIGSYS is blocked.
    uint64_t all = ~(1ULL << (SIGSYS - 1));
    uint64_t before = UINT64_MAX;
    KERNEL_SURELY(rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    return before;
}

void signals_restore(uint64_t mask) {
    if (mask != UINT64_MAX)
        KERNEL_SURELY(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void signals_discard_for(long result) {
    if (result != -EFBIG && result != -EPIPE)
        return;
    uint64_t raised = 1ULL << ((result == -EFBIG ? SIGXFSZ : SIGPIPE) - 1);
    struct timespec no_wait = {0};
    KERNEL_SURELY(rt_sigtimedwait, &raised, NULL, &no_wait, sizeof raised);
}

uint64_t soft_limit(int resource) {
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    KERNEL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

bool child_would_share_namespace(void) {
    struct stat own = {0}, childs = {0};
    KERNEL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &own, 0);
    KERNEL(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", &childs, 0);
    return own.st_ino == childs.st_ino;
}
