#include "collector/metrics.h"

#include "collector/system/descriptor.h"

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
static bool is_still_ours(const struct perf_event *event) {
    uint64_t id = 0;
    return KERNEL(ioctl, event->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == event->id;
}

static long open_event(struct thread_metrics *metrics, enum span_metric metric) {
    struct perf_event_attr attributes = {
        .type = perf_kinds[metric].type,
        .size = PERF_ATTR_SIZE_VER0,
        .config = perf_kinds[metric].config,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int leader = metrics->event_count ? metrics->events[0].fd : -1;
    struct descriptor descriptor = {0};
    long result = descriptor_adopt(&descriptor, (int)KERNEL(perf_event_open, &attributes, 0, -1,
                                                            leader, PERF_FLAG_FD_CLOEXEC));
    if (result < 0)
        return result;
    struct perf_event event = {.fd = descriptor.fd, .metric = metric};
    uint64_t group[3 + SPAN_METRIC_COUNT];
    result = KERNEL(ioctl, event.fd, PERF_EVENT_IOC_ID, &event.id);
    if (result >= 0)
        result = KERNEL(read, event.fd, group, sizeof group);
    if (result < 0)
        KERNEL(close, event.fd);
    else
        metrics->events[metrics->event_count++] = event;
    return result;
}

static void read_events(const struct thread_metrics *metrics, struct metric_reading *reading) {
    struct {
        uint64_t count, enabled_ns, running_ns, values[SPAN_METRIC_COUNT];
    } group = {0};
    if (!metrics->event_count || !is_still_ours(&metrics->events[0]) ||
        KERNEL(read, metrics->events[0].fd, &group, sizeof group) <= 0 ||
        group.count != metrics->event_count)
        return;
    reading->has_events = true;
    reading->enabled_ns = group.enabled_ns;
    reading->running_ns = group.running_ns;
    for (size_t i = 0; i < metrics->event_count; i++)
        set_value(reading, metrics->events[i].metric, group.values[i]);
}

static struct metric_reading read_all(const struct thread_metrics *metrics) {
    struct metric_reading reading = {0};
    read_events(metrics, &reading);
    uint64_t cpu_ns = is_wanted(SPAN_METRIC_CPU_TIME) ? read_clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if (cpu_ns)
        set_value(&reading, SPAN_METRIC_CPU_TIME, cpu_ns);
    struct rusage usage = {0};
    if ((is_wanted(SPAN_METRIC_PAGE_FAULTS) || is_wanted(SPAN_METRIC_CONTEXT_SWITCHES)) &&
        KERNEL(getrusage, RUSAGE_THREAD, &usage) == 0) {
        set_value(&reading, SPAN_METRIC_PAGE_FAULTS, usage.ru_minflt + usage.ru_majflt);
        set_value(&reading, SPAN_METRIC_CONTEXT_SWITCHES, usage.ru_nvcsw + usage.ru_nivcsw);
    }
    return reading;
}

// With more events than counters the kernel takes turns, so a count is scaled to the whole time.
static struct metric_reading used_since_baseline(const struct thread_metrics *metrics) {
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

static void open_all(struct thread_metrics *metrics, struct stream *stream) {
    uint64_t mask = signals_block();
    struct metric_reading refusals = {0};
    uint32_t readable = read_all(metrics).known;
    for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++) {
        if (!is_wanted(metric) || readable >> metric & 1)
            continue;
        long result = metric >= SPAN_METRIC_CYCLES ? open_event(metrics, metric) : -EPERM;
        if (result < 0)
            set_value(&refusals, metric, (uint64_t)-result);
    }
    if (refusals.known)
        record(stream, METRICS_REFUSED, &refusals);
    record_overhead(metrics, stream);
    metrics->is_open = true;
    signals_restore(mask);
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
        open_all(metrics, stream);
        return;
    }
    struct metric_reading used = used_since_baseline(metrics);
    record(stream, used.running_ns < used.enabled_ns ? METRICS_SCALED : 0, &used);
    // The host has closed or replaced a descriptor, as a daemon does when it starts.
    if (metrics->event_count && !used.has_events) {
        metrics_close(metrics);
        open_all(metrics, stream);
    }
    keep_room_for_records(stream);
}

void metrics_resume(struct thread_metrics *metrics) {
    metrics->baseline = read_all(metrics);
}

void metrics_close(struct thread_metrics *metrics) {
    for (size_t i = 0; i < metrics->event_count; i++)
        if (is_still_ours(&metrics->events[i]))
            KERNEL(close, metrics->events[i].fd);
    metrics->event_count = 0;
    metrics->is_open = false;
}
