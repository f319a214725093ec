#include "collector/readings/metrics.h"

#include "collector/system/aside.h"
#include "collector/system/descriptor_numbers.h"
#include "collector/system/text.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum { OVERHEAD_TRIES = 5 };

static const struct {
    uint32_t type;
    uint32_t config;
} perf_kinds[SPAN_METRIC_COUNT] = {
    [SPAN_METRIC_CYCLES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    [SPAN_METRIC_INSTRUCTIONS] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    [SPAN_METRIC_CACHE_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    [SPAN_METRIC_BRANCH_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    [SPAN_METRIC_USER_FAULTS] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
};

static bool is_wanted(enum span_metric metric) {
    return process.settings.metrics >> metric & 1;
}

static void set_value(struct metric_reading *reading, enum span_metric metric, uint64_t value) {
    reading->values[metric] = value;
    reading->known |= (uint32_t)is_wanted(metric) << metric;
}

// Perf events share one inode with eventfds and the like, so only the event's id proves it ours.
static struct descriptor_use use_event(struct perf_event *event) {
    uint64_t id = 0;
    struct descriptor_use use = descriptor_use(&event->descriptor, NULL);
    if (use.fd < 0 || (KERNEL(ioctl, use.fd, PERF_EVENT_IOC_ID, &id) == 0 && id == event->id))
        return use;
    descriptor_done(use);
    return (struct descriptor_use){.fd = -ESTALE};
}

static void close_last_event(struct perf_group *group) {
    struct perf_event *event = &group->events[--group->count];
    struct descriptor_use use = use_event(event);
    event->descriptor.fd = 0;
    use.closes = true;
    descriptor_done(use);
}

// The kernel's number for each kind of core. Where there is one kind, 0 stands for it.
struct core_kinds {
    size_t count;
    uint64_t types[MAX_CORE_KINDS];
};

static struct core_kinds find_core_kinds(void) {
    static const char *const paths[MAX_CORE_KINDS] = {
        "/sys/bus/event_source/devices/cpu_core/type",
        "/sys/bus/event_source/devices/cpu_atom/type",
    };
    struct core_kinds kinds = {.count = MAX_CORE_KINDS};
    for (size_t i = 0; i < MAX_CORE_KINDS; i++) {
        char text[16];
        const char *cursor = text;
        if (!read_small_file(paths[i], text, sizeof text) ||
            !text_take_number(&cursor, 10, &kinds.types[i]))
            return (struct core_kinds){.count = 1};
    }
    return kinds;
}

static long open_event(struct perf_group *group, enum span_metric metric, uint64_t core_type) {
    bool is_hardware = perf_kinds[metric].type == PERF_TYPE_HARDWARE;
    struct perf_event_attr attributes = {
        .type = perf_kinds[metric].type,
        .size = PERF_ATTR_SIZE_VER0,
        .config = perf_kinds[metric].config | (is_hardware ? core_type << 32 : 0),
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int leader = group->count ? group->events[0].descriptor.fd : -1;
    numbers_begin_opening();
    struct descriptor_use use =
        descriptor_take(KERNEL(perf_event_open, &attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC));
    numbers_end_opening();
    struct perf_event *event = &group->events[group->count];
    event->metric = metric;
    uint64_t values[3 + SPAN_METRIC_COUNT];
    long result = use.fd < 0 ? use.fd : KERNEL(ioctl, use.fd, PERF_EVENT_IOC_ID, &event->id);
    if (result >= 0)
        result = KERNEL(read, use.fd, values, sizeof values);
    if (result >= 0)
        result = descriptor_keep(&event->descriptor, use, NULL, 0);
    descriptor_done(use);
    group->count += result >= 0;
    return result;
}

// A count from one kind of core alone would be wrong, so it is all of them or none.
static long open_on_each_kind(struct thread_metrics *metrics, enum span_metric metric,
                              struct core_kinds kinds) {
    // Unless a hardware event leads its group, a software event counts on every core.
    if (perf_kinds[metric].type == PERF_TYPE_SOFTWARE && !metrics->groups[0].count)
        kinds.count = 1;
    for (size_t i = 0; i < kinds.count; i++) {
        long result = open_event(&metrics->groups[i], metric, kinds.types[i]);
        if (result >= 0)
            continue;
        while (i-- > 0)
            close_last_event(&metrics->groups[i]);
        return result;
    }
    return 0;
}

static bool add_group(struct perf_group *group, struct metric_reading *reading) {
    struct {
        uint64_t count, enabled_ns, running_ns, values[SPAN_METRIC_COUNT - SPAN_METRIC_CYCLES];
    } answer = {0};
    struct descriptor_use use = use_event(&group->events[0]);
    if (use.fd >= 0)
        KERNEL(read, use.fd, &answer, sizeof answer);
    descriptor_done(use);
    // Each group is due all of the time, and they share the running of it.
    reading->enabled_ns = reading->enabled_ns ? reading->enabled_ns : answer.enabled_ns;
    reading->running_ns += answer.running_ns;
    for (size_t i = 0; i < group->count; i++)
        reading->values[group->events[i].metric] += answer.values[i];
    return answer.count == group->count;
}

static void read_events(struct thread_metrics *metrics, struct metric_reading *reading) {
    const struct perf_group *first = &metrics->groups[0];
    reading->has_events = first->count;
    for (size_t i = 0; i < MAX_CORE_KINDS && metrics->groups[i].count; i++)
        reading->has_events &= add_group(&metrics->groups[i], reading);
    for (size_t i = 0; reading->has_events && i < first->count; i++)
        reading->known |= 1U << first->events[i].metric;
}

static NOINLINE void read_usage(struct metric_reading *reading) {
    struct rusage usage = {0};
    if (KERNEL(getrusage, RUSAGE_THREAD, &usage) == 0) {
        set_value(reading, SPAN_METRIC_PAGE_FAULTS, usage.ru_minflt + usage.ru_majflt);
        set_value(reading, SPAN_METRIC_CONTEXT_SWITCHES, usage.ru_nvcsw + usage.ru_nivcsw);
    }
}

static struct metric_reading read_all(struct thread_metrics *metrics) {
    struct metric_reading reading = {0};
    read_events(metrics, &reading);
    uint64_t cpu_ns = is_wanted(SPAN_METRIC_CPU_TIME)
                          ? read_clock_ns(&process.clock, CLOCK_THREAD_CPUTIME_ID)
                          : 0;
    if (cpu_ns)
        set_value(&reading, SPAN_METRIC_CPU_TIME, cpu_ns);
    if (is_wanted(SPAN_METRIC_PAGE_FAULTS) || is_wanted(SPAN_METRIC_CONTEXT_SWITCHES))
        read_usage(&reading);
    return reading;
}

// With more events than counters the kernel takes turns, so a count is scaled to the whole time.
static struct metric_reading used_since_baseline(struct thread_metrics *metrics) {
    struct metric_reading used = read_all(metrics);
    used.known &= metrics->baseline.known;
    used.has_events &= metrics->baseline.has_events;
    used.enabled_ns = used.has_events ? used.enabled_ns - metrics->baseline.enabled_ns : 0;
    used.running_ns = used.has_events ? used.running_ns - metrics->baseline.running_ns : 0;
    for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++) {
        // A child of vfork shares this state, but has clocks of its own.
        if (used.values[metric] < metrics->baseline.values[metric])
            used.known &= ~(1U << metric);
        used.values[metric] -= metrics->baseline.values[metric];
        if (metric < SPAN_METRIC_CYCLES || used.running_ns >= used.enabled_ns)
            continue;
        if (used.running_ns == 0)
            used.known &= ~(1U << metric);
        else
            used.values[metric] = (uint64_t)((double)used.values[metric] * (double)used.enabled_ns /
                                             (double)used.running_ns);
    }
    return used;
}

static void record(struct stream *stream, uint64_t flags, const struct metric_reading *reading) {
    uint8_t *out = put_varint(stream_record_start(stream), flags);
    for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++)
        if (reading->known >> metric & 1)
            out = put_varint(put_varint(out, metric), reading->values[metric]);
    if (reading->has_events)
        out = put_varint(put_varint(out, METRICS_PERF_TIME), reading->enabled_ns);
    stream_define(stream, RECORD_METRICS, out);
}

static void record_overhead(struct thread_metrics *metrics, struct stream *stream) {
    struct metric_reading least = {0};
    for (int i = 0; i < OVERHEAD_TRIES; i++) {
        metrics->baseline = read_all(metrics);
        struct metric_reading used = used_since_baseline(metrics);
        for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++)
            if (used.known >> metric & 1 &&
                (!(least.known >> metric & 1) || used.values[metric] < least.values[metric]))
                set_value(&least, metric, used.values[metric]);
    }
    record(stream, METRICS_OVERHEAD, &least);
}

struct opening {
    struct thread_metrics *metrics;
    struct stream *stream;
};

static void open_all(void *context) {
    struct thread_metrics *metrics = ((struct opening *)context)->metrics;
    struct stream *stream = ((struct opening *)context)->stream;
    metrics_close(metrics);
    struct core_kinds kinds = {0};
    if (process.settings.metrics >> SPAN_METRIC_CYCLES)
        kinds = find_core_kinds();
    struct metric_reading refusals = {0};
    uint32_t readable = read_all(metrics).known;
    for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++) {
        if (!is_wanted(metric) || readable >> metric & 1)
            continue;
        long result =
            metric >= SPAN_METRIC_CYCLES ? open_on_each_kind(metrics, metric, kinds) : -EPERM;
        if (result < 0)
            set_value(&refusals, metric, (uint64_t)-result);
    }
    metrics->refusals = refusals;
    if (refusals.known)
        record(stream, METRICS_REFUSED, &refusals);
    record_overhead(metrics, stream);
    metrics->is_open = true;
}

// A label or a new stack that finds no room flushes on the spot, where it would count for the span.
static void keep_room_for_records(struct stream *stream) {
    uint32_t capacity = slot_column_capacity(COLUMN_RECORDS);
    uint32_t free_bytes = capacity - stream->writer.chunk->length[COLUMN_RECORDS];
    if (free_bytes < MAX_RECORD_BYTES + capacity / 8)
        stream_flush(stream);
}

void metrics_suspend(struct thread_metrics *metrics, struct stream *stream) {
    if (!metrics->is_open) {
        run_aside(open_all, &(struct opening){metrics, stream});
        return;
    }
    struct metric_reading used = used_since_baseline(metrics);
    record(stream, used.running_ns < used.enabled_ns ? METRICS_SCALED : 0, &used);
    // The host has closed or replaced a descriptor, as a daemon does when it starts.
    if (metrics->groups[0].count && !used.has_events)
        run_aside(open_all, &(struct opening){metrics, stream});
    keep_room_for_records(stream);
}

void metrics_restart(struct thread_metrics *metrics, struct stream *stream) {
    if (metrics->refusals.known)
        record(stream, METRICS_REFUSED, &metrics->refusals);
    record_overhead(metrics, stream);
    metrics_resume(metrics);
}

void metrics_resume(struct thread_metrics *metrics) {
    metrics->baseline = read_all(metrics);
}

void metrics_close(struct thread_metrics *metrics) {
    for (size_t i = 0; i < MAX_CORE_KINDS; i++)
        while (metrics->groups[i].count)
            close_last_event(&metrics->groups[i]);
    metrics->is_open = false;
}
