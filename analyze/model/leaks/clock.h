// The progress of one process. Time alone would mislead: a server that waits is not levelling off.
// So a run is cut into slices, each of which knows the work done, the time and the CPU time.
#ifndef ANALYZE_MODEL_LEAKS_CLOCK_H
#define ANALYZE_MODEL_LEAKS_CLOCK_H

#include "analyze/support/memory.h"

#include <stdbool.h>
#include <stdint.h>

// A slice ends after its share of the events or of the time, whichever comes first.
enum { SLICES_BY_EVENTS = 160, SLICES_BY_TIME = 38 };
enum { MAX_SLICES = SLICES_BY_EVENTS + SLICES_BY_TIME + 1 };

// A unit of work is an allocation or the start of a span.
struct slice {
    uint64_t start_ns, end_ns; // of its first and last event
    uint64_t start_cpu_ns;
    uint64_t start_work;
    uint64_t start_churn;  // frees and spans before it
    uint32_t start_frames; // distinct call sites seen in stacks before it
    double final_work;     // of the sites that began here, in the last tenth of the run
};

// Something that happens again and again: a site's allocations, or a span's instances.
struct activity {
    uint64_t count;
    uint64_t first_work, last_work;
};

// Once it is stopped, one more slice, empty, stands for the end of the process. "Boundary b" is the
// start of slice b, for b from 0 to clock_end().
struct clock {
    ARRAY(struct slice) slices;
    uint64_t work, churn;
    uint32_t frames;
    uint64_t final_work_start; // since when the work that ends the run has been going on
    bool has_ended;            // the process exited by itself

    uint64_t events_per_slice, ns_per_slice;

    uint64_t events_left, deadline_ns; // the rest is private

    uint64_t sample_ns, sample_cpu_ns;
    size_t slices_with_cpu;
};

void clock_start(struct clock *clock, uint64_t start_ns, uint64_t end_ns, uint64_t event_count);
void clock_next_slice(struct clock *clock, uint64_t time_ns);
void clock_add_cpu_sample(struct clock *clock, uint64_t time_ns, uint64_t cpu_ns);
void clock_stop(struct clock *clock, uint64_t time_ns);

// After the stop: tell it of every activity, then let it find `final_work_start`.
void clock_weigh_activity(struct clock *clock, const struct activity *activity);
void clock_find_final_work(struct clock *clock);

uint32_t clock_slice_at_time(const struct clock *clock, uint64_t time_ns);

// Counts an event, and returns its slice.
static inline uint32_t clock_tick(struct clock *clock, uint64_t time_ns) {
    if (__builtin_expect(!clock->events_left || time_ns >= clock->deadline_ns, 0))
        clock_next_slice(clock, time_ns);
    clock->events_left--;
    clock->slices.items[clock->slices.count - 1].end_ns = time_ns;
    return (uint32_t)clock->slices.count - 1;
}

static inline void clock_add_work(struct clock *clock, struct activity *activity, uint64_t count) {
    if (!activity->count)
        activity->first_work = clock->work;
    activity->last_work = clock->work++;
    activity->count += count;
}

static inline uint32_t clock_end(const struct clock *clock) {
    return (uint32_t)clock->slices.count - 1;
}

#endif
