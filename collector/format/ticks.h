// Reading the clock that a trace's times are in. The analyzer needs it to cut a running trace at
// one moment. Calls clock_gettime.
#ifndef SPANTRACE_FORMAT_TICKS_H
#define SPANTRACE_FORMAT_TICKS_H

#include "collector/format/container.h"

#include <errno.h>
#include <time.h>

static inline uint64_t read_clock_ns(clockid_t clock) {
    struct timespec now = {0};
    int saved_errno = errno;
    clock_gettime(clock, &now);
    errno = saved_errno;
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// Waits for earlier loads, so the time is later than that of whatever this thread has seen.
static inline uint64_t read_ordered_ticks(enum trace_clock clock) {
#ifdef __x86_64__
    if (__builtin_expect(clock == TRACE_CLOCK_CYCLES, 1)) {
        __builtin_ia32_lfence();
        return __builtin_ia32_rdtsc();
    }
#endif
    (void)clock;
    return read_clock_ns(CLOCK_MONOTONIC_RAW);
}

// The tightest of a few tries: an interruption between the two readings would skew the rate.
static inline struct clock_pair read_clock_pair(enum trace_clock clock) {
    struct clock_pair best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = read_ordered_ticks(clock);
        uint64_t ns = read_clock_ns(CLOCK_MONOTONIC_RAW);
        uint64_t width = read_ordered_ticks(clock) - before;
        if (width < best_width) {
            best_width = width;
            best = (struct clock_pair){clock == TRACE_CLOCK_CYCLES ? before + width / 2 : ns, ns};
        }
    }
    return best;
}

#endif
