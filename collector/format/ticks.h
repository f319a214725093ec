// Reading the clock that a trace's times are in. The analyzer needs it to cut a running trace at
// one moment. Calls clock_gettime, and keeps errno.
#ifndef SPANTRACE_FORMAT_TICKS_H
#define SPANTRACE_FORMAT_TICKS_H

#include "collector/format/container.h"

#include <errno.h>
#include <string.h>
#include <time.h>

enum { NS_PER_SECOND = 1000000000 };

struct clock_source {
    enum trace_clock kind;
    int (*get_time)(clockid_t clock, struct timespec *now);
    uint64_t offset_ns; // what this process's time namespace adds to the machine's clock
};

#define TIME_OFFSETS_PATH "/proc/self/timens_offsets"

// That file starts with "monotonic SECONDS NANOSECONDS", and the seconds may be negative.
static inline uint64_t parse_time_offset_ns(const char *text) {
    uint64_t parts[2] = {0};
    text += strcspn(text, " ");
    for (size_t i = 0; i < 2; i++) {
        text += strspn(text, " ");
        int is_negative = *text == '-';
        for (text += is_negative; *text >= '0' && *text <= '9'; text++)
            parts[i] = parts[i] * 10 + (uint64_t)(*text - '0');
        parts[i] = is_negative ? -parts[i] : parts[i];
    }
    return parts[0] * NS_PER_SECOND + parts[1];
}

// 0 if the clock cannot be read.
static inline uint64_t read_clock_ns(const struct clock_source *source, clockid_t clock) {
    struct timespec now = {0};
    int saved_errno = errno;
    source->get_time(clock, &now);
    errno = saved_errno;
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t read_machine_ns(const struct clock_source *source) {
    return read_clock_ns(source, CLOCK_MONOTONIC_RAW) - source->offset_ns;
}

// Waits for earlier loads, so the time is later than that of whatever this thread has seen.
static inline uint64_t read_ordered_ticks(const struct clock_source *source) {
#ifdef __x86_64__
    if (__builtin_expect(source->kind == TRACE_CLOCK_CYCLES, 1)) {
        __asm__ volatile("lfence" : : : "memory");
        return __builtin_ia32_rdtsc();
    }
#endif
    return read_machine_ns(source);
}

// The tightest of a few tries: an interruption between the two readings would skew the rate.
static inline struct clock_pair read_clock_pair(const struct clock_source *source) {
    struct clock_pair best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = read_ordered_ticks(source);
        uint64_t ns = read_machine_ns(source);
        uint64_t width = read_ordered_ticks(source) - before;
        if (width < best_width) {
            best_width = width;
            best = (struct clock_pair){source->kind == TRACE_CLOCK_CYCLES ? before + width / 2 : ns,
                                       ns};
        }
    }
    return best;
}

#endif
