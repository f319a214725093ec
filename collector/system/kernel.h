// The system calls that the recorder makes in many places. Safe in signal handlers.
#ifndef COLLECTOR_SYSTEM_KERNEL_H
#define COLLECTOR_SYSTEM_KERNEL_H

#include "collector/system/compiler.h"
#include "scanner/kernel_call.h"

#include <sys/stat.h>

// Newer than glibc 2.28's headers. The number is the same on every architecture.
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

// For a call that only a filter can refuse, and whose failure the host would feel: it tries twice.
#define KERNEL_SURELY(name, ...)                                                                   \
    __extension__({                                                                                \
        long result_ = KERNEL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0);                    \
        result_ < 0 ? KERNEL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0) : result_;           \
    })

static inline bool kernel_failed(long result) {
    return (unsigned long)result > -4096UL;
}

// The calling process's and thread's ids. Negative only under a filter that always refuses them.
long kernel_pid(void);
long kernel_tid(void);
void kernel_close(int fd);

// After unshare, a child would be the first of the new pid namespace, which ends with it.
bool child_would_share_namespace(void);

void sleep_us(long duration_us);

// Blocks every signal, so that no handler can interrupt or jump out of what follows.
uint64_t signals_block(void);
void signals_restore(uint64_t mask);
// With signals blocked: drops the SIGXFSZ or SIGPIPE that a failed call of ours has raised.
void signals_discard_for(long result);

// RLIM_INFINITY if there is none, or it cannot be read.
uint64_t soft_limit(int resource);

#endif
