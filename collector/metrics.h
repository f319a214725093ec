// SPANTRACE_METRICS: a thread's CPU time and counters, read at each edge of a span.
// Makes system calls; takes no lock and does not allocate.
#ifndef COLLECTOR_METRICS_H
#define COLLECTOR_METRICS_H

#include "collector/format/metrics.h"
#include "collector/stream/stream.h"

struct metric_reading {
    uint64_t values[SPAN_METRIC_COUNT];
    uint32_t known;  // a bit for each
    bool has_events; // the group of perf events answered
    uint64_t enabled_ns;
    uint64_t running_ns;
};

struct perf_event {
    int fd;
    uint64_t id;
    enum span_metric metric;
};

struct thread_metrics {
    bool is_open;
    struct metric_reading baseline;
    size_t event_count;
    struct perf_event events[SPAN_METRIC_COUNT]; // the first leads the group
};

// The tracer's work between these two is left out. The first records what came before it.
void metrics_suspend(struct thread_metrics *metrics, struct stream *stream);
void metrics_resume(struct thread_metrics *metrics);
void metrics_close(struct thread_metrics *metrics);

#endif
