#include "analyze/model/leaks/clock.h"

#include <math.h>

void clock_start(struct clock *clock, uint64_t start_ns, uint64_t end_ns, uint64_t event_count) {
    clock->events_per_slice = event_count / SLICES_BY_EVENTS + 1;
    clock->ns_per_slice = (end_ns > start_ns ? end_ns - start_ns : 0) / SLICES_BY_TIME + 1;
    clock->sample_ns = start_ns;
}

static void add_slice(struct clock *clock, uint64_t time_ns) {
    ARRAY_PUSH(&clock->slices, (struct slice){.start_ns = time_ns,
                                              .end_ns = time_ns,
                                              .start_cpu_ns = clock->sample_cpu_ns,
                                              .start_work = clock->work,
                                              .start_churn = clock->churn,
                                              .start_frames = clock->frames});
}

void clock_next_slice(struct clock *clock, uint64_t time_ns) {
    if (clock->slices.count < MAX_SLICES)
        add_slice(clock, time_ns);
    clock->events_left = clock->events_per_slice;
    clock->deadline_ns = time_ns + clock->ns_per_slice;
}

void clock_add_cpu_sample(struct clock *clock, uint64_t time_ns, uint64_t cpu_ns) {
    if (cpu_ns <= clock->sample_cpu_ns || time_ns <= clock->sample_ns)
        return;
    double rate = (double)(cpu_ns - clock->sample_cpu_ns) / (double)(time_ns - clock->sample_ns);
    for (; clock->slices_with_cpu < clock->slices.count; clock->slices_with_cpu++) {
        struct slice *slice = &clock->slices.items[clock->slices_with_cpu];
        double elapsed_ns = fmax((double)slice->start_ns - (double)clock->sample_ns, 0);
        slice->start_cpu_ns += (uint64_t)fmin(elapsed_ns * rate, 0x1p62);
    }
    clock->sample_ns = time_ns;
    clock->sample_cpu_ns = cpu_ns;
}

void clock_stop(struct clock *clock, uint64_t time_ns) {
    add_slice(clock, time_ns);
}

// The last slice that starts at or before `value`, or the first.
static uint32_t find_slice(const struct clock *clock, uint64_t value, bool is_time) {
    size_t low = 0, high = clock->slices.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        const struct slice *slice = &clock->slices.items[middle];
        *((is_time ? slice->start_ns : slice->start_work) <= value ? &low : &high) = middle;
    }
    return (uint32_t)low;
}

uint32_t clock_slice_at_time(const struct clock *clock, uint64_t time_ns) {
    return find_slice(clock, time_ns, true);
}

void clock_weigh_activity(struct clock *clock, const struct activity *activity) {
    uint64_t last_tenth = clock->work - clock->work / 10;
    if (!activity->count || activity->last_work < last_tenth)
        return;
    uint64_t from = activity->first_work > last_tenth ? activity->first_work : last_tenth;
    double share = (double)(activity->last_work - from + 1) /
                   (double)(activity->last_work - activity->first_work + 1);
    clock->slices.items[find_slice(clock, activity->first_work, false)].final_work +=
        (double)activity->count * share;
}

// The point by which the sites of a quarter of the final work had begun.
void clock_find_final_work(struct clock *clock) {
    double total = 0, sum = 0;
    for (size_t i = 0; i < clock->slices.count; i++)
        total += clock->slices.items[i].final_work;
    for (size_t i = 0; i < clock->slices.count && sum <= total / 4; i++) {
        sum += clock->slices.items[i].final_work;
        clock->final_work_start = clock->slices.items[i].start_work;
    }
}
