// SPANTRACE_METRICS: a thread's CPU time and counters, read at each edge of a span.
// Makes system calls; takes no lock and does not allocate.
#ifndef COLLECTOR_READINGS_METRICS_H
#define COLLECTOR_READINGS_METRICS_H

#include "collector/format/metrics.h"
#include "collector/stream/stream.h"
#include "collector/system/descriptor.h"

struct metric_reading {
    uint64_t values[SPAN_METRIC_COUNT];
    uint32_t known;  // a bit for each
    bool has_events; // the perf events answered
    uint64_t enabled_ns;
    uint64_t running_ns;
};

struct perf_event {
    struct descriptor descriptor;
    uint64_t id;
    enum span_metric metric;
};

struct perf_group {
    size_t count;
    struct perf_event events[SPAN_METRIC_COUNT - SPAN_METRIC_CYCLES]; // the first leads
};

// A hybrid processor's two kinds of core each have their own counters.
enum { MAX_CORE_KINDS = 2 };

struct thread_metrics {
    bool is_open;
    struct metric_reading baseline;
    struct metric_reading refusals;           // each value is an errno
    struct perf_group groups[MAX_CORE_KINDS]; // each counts while the thread is on its kind of core
};

// The tracer's work between these two is left out. The first records what came before it.
void metrics_suspend(struct thread_metrics *metrics, struct stream *stream);
void metrics_resume(struct thread_metrics *metrics);
// Resumes in a new stream, which has yet to learn what was refused and what a reading costs.
void metrics_restart(struct thread_metrics *metrics, struct stream *stream);
void metrics_close(struct thread_metrics *metrics);

#endif
