// What a tick is worth, and whether the trace's clock can be trusted.
#include "analyze/read/opening.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum {
    PAIR_ERROR_NS = 1000, // how far apart the two readings of a pair may be
    // A date is in whole seconds, and is read a little after its ticks.
    DATE_ERROR_NS = 2LL * NS_PER_SECOND,
};

// The share by which the system may speed the date up or slow it down.
#define DATE_DRIFT 0.001

// From one entry to the next.
struct interval {
    uint64_t ticks;
    uint64_t ns;
    bool is_in_one_process;
};

static double rate_of(struct interval interval) {
    return (double)interval.ns / (double)interval.ticks;
}

static int compare_ticks(const void *left, const void *right) {
    return compare_numbers(((const struct trace_entry *)left)->written.ticks,
                           ((const struct trace_entry *)right)->written.ticks);
}

static int compare_lengths(const void *left, const void *right) {
    return compare_numbers(((const struct interval *)left)->ticks,
                           ((const struct interval *)right)->ticks);
}

static int compare_rates(const void *left, const void *right) {
    double difference =
        rate_of(*(const struct interval *)left) - rate_of(*(const struct interval *)right);
    return (difference > 0) - (difference < 0);
}

// Returns their number. Those in which the system's clock went back are left out.
static size_t list_intervals(const struct trace *trace, struct interval *intervals) {
    size_t entry_count = trace->entries.count;
    struct trace_entry *entries = xcalloc(entry_count + 1, sizeof *entries);
    for (size_t i = 0; i < entry_count; i++)
        entries[i] = trace->entries.items[i];
    entries[entry_count].written = trace->latest;
    qsort(entries, entry_count + 1, sizeof *entries, compare_ticks);
    struct trace_entry last = {.written = trace->header.start};
    size_t count = 0;
    for (const struct trace_entry *entry = entries; entry <= entries + entry_count; entry++) {
        if (entry->written.ticks <= last.written.ticks)
            continue;
        bool is_in_one_process = entry->process_key == last.process_key || count == 0;
        if (entry->written.ns > last.written.ns)
            intervals[count++] =
                (struct interval){entry->written.ticks - last.written.ticks,
                                  entry->written.ns - last.written.ns, is_in_one_process};
        last = *entry;
    }
    free(entries);
    return count;
}

// The median of those that no time namespace can have touched. Of two, the shorter: a suspend makes
// an interval long.
static struct interval typical_interval(const struct interval *intervals, size_t count) {
    struct interval *own = xcalloc(count, sizeof *own);
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++)
        if (intervals[i].is_in_one_process)
            own[own_count++] = intervals[i];
    qsort(own, own_count, sizeof *own, compare_rates);
    struct interval lower = own[(own_count - 1) / 2], upper = own[own_count / 2];
    free(own);
    return lower.ticks < upper.ticks ? lower : upper;
}

// The system's clock stops during a suspend and differs between time namespaces, while the cycle
// counter goes on. So the rate comes from the intervals in which the two agree, and each that is
// added makes the test of the longer ones stricter.
static struct interval sum_sound_intervals(struct interval *intervals, size_t count) {
    struct interval known = typical_interval(intervals, count);
    struct interval sum = {0};
    qsort(intervals, count, sizeof *intervals, compare_lengths);
    for (size_t i = 0; i < count; i++) {
        double expected_ns = (double)intervals[i].ticks * rate_of(known);
        double error_ns = PAIR_ERROR_NS * (1 + expected_ns / (double)known.ns);
        if (fabs((double)intervals[i].ns - expected_ns) > error_ns + expected_ns * DATE_DRIFT)
            continue;
        sum.ticks += intervals[i].ticks;
        sum.ns += intervals[i].ns;
        known = sum.ticks > known.ticks && sum.ns ? sum : known;
    }
    return known;
}

void fix_tick_rate(struct trace *trace) {
    trace->ns_per_tick_q32 = UINT64_C(1) << 32;
    if (trace->header.clock == TRACE_CLOCK_CYCLES) {
        struct interval *intervals = xcalloc(trace->entries.count + 1, sizeof *intervals);
        size_t count = list_intervals(trace, intervals);
        if (count) {
            struct interval sum = sum_sound_intervals(intervals, count);
            trace->ns_per_tick_q32 = (uint64_t)(((unsigned __int128)sum.ns << 32) / sum.ticks);
        }
        free(intervals);
    }
    for (size_t i = 0; i < trace->entries.count; i++)
        if (trace->entries.items[i].written.ticks > trace->latest.ticks)
            trace->latest = trace->entries.items[i].written;
}

void check_clock(struct trace *trace) {
    double ns_per_tick = ldexp((double)trace->ns_per_tick_q32, -32);
    uint64_t last_ticks = trace->header.start.ticks;
    uint32_t last_unix_s = (uint32_t)(trace->header.start_unix_ns / NS_PER_SECOND);
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        if (!entry->unix_s)
            continue;
        double traced_ns = (double)(int64_t)(entry->written.ticks - last_ticks) * ns_per_tick;
        double dated_ns = (double)(int32_t)(entry->unix_s - last_unix_s) * NS_PER_SECOND;
        double jump_ns = fabs(traced_ns - dated_ns);
        double at_s = (double)trace_time_ns(trace, last_ticks) / NS_PER_SECOND;
        last_ticks = entry->written.ticks;
        last_unix_s = entry->unix_s;
        if (jump_ns <= DATE_ERROR_NS + fabs(dated_ns) * DATE_DRIFT)
            continue;
        // The recorder keeps a stream's time from falling, so later events are out of order.
        if (traced_ns < -DATE_ERROR_NS)
            health_warn(
                &trace->health, HEALTH_INCOMPLETE,
                "the trace's clock went back after %.0f s, as a suspend or a time namespace "
                "can make it: later times, and the order of later events, are wrong",
                at_s);
        else
            health_warn(&trace->health, HEALTH_NOTE,
                        "the trace's clock and the date moved %.0f s apart after %.0f s, by a "
                        "suspend, a time namespace or a change of the date: a time that spans that "
                        "moment may be off by as much",
                        jump_ns / NS_PER_SECOND, at_s);
        return;
    }
}

// Over days the trace's clock and the date drift apart. The nearest entry with a date, which is in
// whole seconds, says by how much.
static int64_t drift_near(const struct trace *trace, uint64_t time_ns) {
    uint64_t least_distance_ns = time_ns;
    int64_t drift_ns = 0;
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        uint64_t entry_ns = trace_time_ns(trace, entry->written.ticks);
        uint64_t distance_ns = entry_ns > time_ns ? entry_ns - time_ns : time_ns - entry_ns;
        if (!entry->unix_s || distance_ns >= least_distance_ns)
            continue;
        least_distance_ns = distance_ns;
        int64_t into_second_ns = (int64_t)(trace->header.start_unix_ns + entry_ns -
                                           (uint64_t)entry->unix_s * NS_PER_SECOND);
        drift_ns = into_second_ns < 0               ? (int64_t) - (uint64_t)into_second_ns
                   : into_second_ns > NS_PER_SECOND ? NS_PER_SECOND - into_second_ns
                                                    : 0;
    }
    // In a short run, a small difference is only the delay with which the date was read.
    bool is_delay = time_ns / NS_PER_SECOND < LONG_RUN_S && drift_ns >= -DATE_ERROR_NS &&
                    drift_ns <= DATE_ERROR_NS;
    return is_delay ? 0 : drift_ns;
}

uint64_t trace_date_at(const struct trace *trace, uint64_t time_ns) {
    return trace->header.start_unix_ns + time_ns + (uint64_t)drift_near(trace, time_ns);
}

int64_t trace_time_of_date(const struct trace *trace, uint64_t unix_ns) {
    int64_t time_ns = (int64_t)(unix_ns - trace->header.start_unix_ns);
    return time_ns <= 0
               ? time_ns
               : (int64_t)((uint64_t)time_ns - (uint64_t)drift_near(trace, (uint64_t)time_ns));
}

struct clock_source trace_clock_source(enum trace_clock kind) {
    char offsets[64] = "";
    int fd = kind == TRACE_CLOCK_CYCLES ? -1 : open(TIME_OFFSETS_PATH, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, offsets, sizeof offsets - 1) < 0)
        offsets[0] = '\0';
    if (fd >= 0)
        close(fd);
    return (struct clock_source){kind, clock_gettime, parse_time_offset_ns(offsets)};
}

struct clock_pair trace_clock_now(enum trace_clock kind) {
    struct clock_source source = trace_clock_source(kind);
    return read_clock_pair(&source);
}
