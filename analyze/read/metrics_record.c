#include "analyze/read/metrics_record.h"

bool metrics_record_decode(struct byte_range payload, struct metrics_record *record) {
    struct cursor cursor = cursor_over(payload.bytes, payload.size);
    *record = (struct metrics_record){.flags = cursor_varint(&cursor)};
    while (cursor_left(&cursor)) {
        uint64_t metric = cursor_varint(&cursor);
        uint64_t value = cursor_varint(&cursor);
        if (metric < SPAN_METRIC_COUNT) {
            record->present |= 1U << metric;
            record->values[metric] = value;
        } else if (metric == METRICS_PERF_TIME) {
            record->has_perf_time = true;
            record->perf_time_ns = value;
        }
    }
    return !cursor.failed;
}
