// Decodes the payload of RECORD_METRICS, which a listener gets in on_metrics.
#ifndef ANALYZE_READ_METRICS_RECORD_H
#define ANALYZE_READ_METRICS_RECORD_H

#include "analyze/read/cursor.h"
#include "collector/format/metrics.h"

struct metrics_record {
    uint64_t flags;   // enum metrics_flag
    uint32_t present; // a bit for each enum span_metric; an absent one was not counted
    uint64_t values[SPAN_METRIC_COUNT];
    bool has_perf_time; // see METRICS_PERF_TIME
    uint64_t perf_time_ns;
};

// False if it is malformed. Metrics that a later version adds are skipped.
bool metrics_record_decode(struct byte_range payload, struct metrics_record *record);

// Whether the values are what the thread used since its last measurement.
static inline bool metrics_record_is_measurement(const struct metrics_record *record) {
    return (record->flags & ~(uint64_t)METRICS_SCALED) == 0;
}

static inline bool metrics_record_has(const struct metrics_record *record,
                                      enum span_metric metric) {
    return record->present >> metric & 1;
}

#endif
