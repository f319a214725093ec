// What the timeline formats share: the tracks, the spans, the tasks, the marks, and each process's
// heap and resident size, all reduced to fit --max-events. It takes two replays.
#ifndef ANALYZE_COMMANDS_EXPORT_TIMED_EVENTS_H
#define ANALYZE_COMMANDS_EXPORT_TIMED_EVENTS_H

#include "analyze/commands/export/export.h"
#include "analyze/commands/export/slice_table.h"
#include "analyze/model/heap_curve/timeline.h"
#include "analyze/model/spans/span_events.h"
#include "analyze/model/spans/task_lives.h"
#include "analyze/model/spans/tracks.h"

enum curve_kind { CURVE_HEAP, CURVE_RESIDENT };

struct memory_point {
    uint64_t time_ns;
    uint64_t bytes;
};

// Set the first four fields. Both handlers get `context`. A curve's points come in order of time.
// The heap's start at 0, reach the true peak, and end at the live bytes.
struct timed_events {
    const struct export_job *job;
    span_event_handler *on_span;
    void (*on_point)(void *context, uint32_t process, enum curve_kind kind,
                     struct memory_point point);
    void *context;

    struct tracks tracks;    // of the first replay
    struct mark_table marks; // these two are of the second
    struct task_lives tasks;

    uint64_t span_event_count;          // the rest is private
    ARRAY(struct timeline *) timelines; // by process, while it lives
};

bool survey_timed_events(struct timed_events *events, struct error *error);
// Calls the handlers, fills two further models, and warns of what was reduced.
bool play_timed_events(struct timed_events *events, struct model first, struct model second,
                       struct error *error);
void timed_events_release(struct timed_events *events);

#endif
