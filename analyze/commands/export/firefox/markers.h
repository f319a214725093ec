// Spans, tasks and marks as markers, kept until their thread is written.
#ifndef ANALYZE_COMMANDS_EXPORT_FIREFOX_MARKERS_H
#define ANALYZE_COMMANDS_EXPORT_FIREFOX_MARKERS_H

#include "analyze/commands/export/timed_events.h"
#include "analyze/present/output/json.h"

// Set the first two fields; the rest starts as zero.
struct markers {
    const struct catalog *catalog;
    struct string_table *strings; // the profile's
    ARRAY(ARRAY(struct marker)) threads;
    ARRAY(struct span_counter) counters;
};

void markers_add_span(struct markers *markers, const struct span_event *span);
void markers_add_task(struct markers *markers, const struct task_life *life);
void markers_add_marks(struct markers *markers, const struct mark_table *marks);

void markers_write_schema(struct json *json);
void markers_write(struct markers *markers, uint32_t thread, struct json *json);
void markers_release(struct markers *markers);

#endif
