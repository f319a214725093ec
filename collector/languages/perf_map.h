// Copies /tmp/perf-PID.map, in which a runtime names the code that it generates, into the trace as
// the file grows. Anyone may have put a file there, so only one that this process can have written
// is taken. Makes system calls; takes no lock and does not allocate.
#ifndef COLLECTOR_LANGUAGES_PERF_MAP_H
#define COLLECTOR_LANGUAGES_PERF_MAP_H

#include "collector/format/ticks.h"
#include "collector/languages/runtime.h"

// `get_time` is the C library's clock_gettime.
void perf_map_start(int (*get_time)(clockid_t clock, struct timespec *now));
// Copies what is new, and returns the position that the map has reached. Call it aside.
uint64_t perf_map_catch_up(void);
// For a new generation of a ring: copies once more what was copied. Call it aside.
void perf_map_restate(void);
void perf_map_before_fork(void);
void perf_map_after_fork(void);

void perf_map_look_if_due(uint64_t ticks);

// For now and then: notices code that has taken the place of other code.
ALWAYS_INLINE void perf_map_checkpoint(uint64_t ticks) {
    if (unlikely(runtimes.has_generated_code))
        perf_map_look_if_due(ticks);
}

#endif
