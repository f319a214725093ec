// The payload of RECORD_METRICS: flags, then pairs of (metric, value) to the end. A value is what
// the thread used since its last such record, and belongs to its innermost span at this one.
#ifndef SPANTRACE_FORMAT_METRICS_H
#define SPANTRACE_FORMAT_METRICS_H

enum span_metric {
    SPAN_METRIC_CPU_TIME, // in nanoseconds
    SPAN_METRIC_PAGE_FAULTS,
    SPAN_METRIC_CONTEXT_SWITCHES,
    SPAN_METRIC_CYCLES, // from here on, perf events; they count user code only
    SPAN_METRIC_INSTRUCTIONS,
    SPAN_METRIC_CACHE_MISSES,
    SPAN_METRIC_BRANCH_MISSES,
    SPAN_METRIC_USER_FAULTS,
    SPAN_METRIC_COUNT,
};

// As SPANTRACE_METRICS spells them.
#define SPAN_METRIC_NAMES                                                                          \
    "cpu-time", "page-faults", "context-switches", "cycles", "instructions", "cache-misses",       \
        "branch-misses", "user-faults"

// In place of a metric: for how many nanoseconds the perf events were due to count. Without their
// values, the kernel gave them no turn in that time.
enum { METRICS_PERF_TIME = 64 };

// A metric that was asked for and is absent from an ordinary record was not counted: it is not 0.
enum metrics_flag {
    METRICS_SCALED = 1, // the perf events ran for part of the time, and are estimates
    METRICS_OVERHEAD =
        2, // not a measurement: what the readings add to each of this thread's records
    METRICS_REFUSED = 4, // not a measurement: each value is the errno with which it was refused
};

#endif
