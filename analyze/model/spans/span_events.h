// Each thread's stretches as events on a time axis, in bounded memory. Past the limit, the longest
// stay as they are, and the others are merged in runs. A run is the spans that follow one another
// inside one kept span, for at most a certain time. That time doubles, and then fewer spans are
// kept, until the events fit or nothing more can be merged.
#ifndef ANALYZE_MODEL_SPANS_SPAN_EVENTS_H
#define ANALYZE_MODEL_SPANS_SPAN_EVENTS_H

#include "analyze/model/costs/costs.h"
#include "analyze/model/model.h"

// The tracer's own pauses are spans of this name, so that viewers take them out of self times.
#define FLUSH_SPAN_NAME "[spantrace flush]"

enum run_merging {
    // An event for each path in the run. They last as long as their spans did together, and lie
    // side by side, so every name keeps its self and total time. Flushes are events too, and so is
    // each thread's root, unless nothing happened outside every span.
    MERGE_BY_PATH,
    // An event for each depth, from its first span's start to its last's end, however many names
    // there are. A thread's first event at each depth does not count towards the limit.
    MERGE_BY_DEPTH,
};

// An event has the metrics from METRIC_ALLOCATIONS to METRIC_PERSISTENT_BYTES.
#define EVENT_METRIC(metric) ((metric)-METRIC_ALLOCATIONS)
enum { EVENT_METRICS = EVENT_METRIC(METRIC_PERSISTENT_BYTES) + 1 };

struct span_event {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t instances; // that it stands for
    uint64_t begun;     // those of them that add to a count
    uint64_t self[EVENT_METRICS];
    uint64_t total[EVENT_METRICS];
    char *label; // of a single instance, or NULL
    ARRAY(struct span_counter) counters;
    uint32_t path; // NO_ID for a flush
    uint32_t name; // NO_ID for several
    uint32_t thread;
    uint32_t parent; // indexes `events`, in which it comes first; or NO_ID
    uint8_t kind;    // enum span_kind
    bool is_open;
    bool is_merged;
    bool is_unfinished;
    bool is_suspended;
};

static inline bool is_task_stretch(const struct span_event *event) {
    return event->kind == SPAN_TASK || event->kind == SPAN_REMAINDER;
}

// Fills in all but the parent, with a label and counters of the event's own.
void span_event_keep(struct span_event *event, const struct span_instance *span,
                     bool with_counters);
// Adds all but the times, and frees what `part` holds. `counter_indexes` has the places of the
// counters of each sum, which `index` tells apart.
void span_event_absorb(struct span_event *sum, struct span_event *part,
                       struct id_map *counter_indexes, uint32_t index);

struct event_thread {
    uint64_t span_count;
    uint64_t busy_ns;            // in spans
    uint32_t innermost_plus_one; // the rest is private: its open event,
    uint32_t run_plus_one;       // and, while merging, the first event of its latest run
    uint32_t greatest_depth;
};

typedef void span_event_handler(void *context, const struct span_event *event);

// Set the fields up to `context`; the rest starts as zero.
struct span_events {
    struct catalog *catalog;
    size_t limit; // with 0 nothing is merged or stored, and each event is handled as it ends
    enum run_merging merging;
    uint32_t most_depth;        // deeper spans are left out; 0 for no limit
    span_event_handler *handle; // gets each event once it is final; may be NULL
    void *context;

    ARRAY(struct span_event) events; // those of one thread and depth are in order of time
    size_t longest_count;            // that were kept as they are, once anything is merged
    uint64_t run_ns;                 // these two are 0 while nothing is merged
    uint64_t longest_merged_ns;
    uint64_t too_deep_count;
    ARRAY(struct event_thread) threads; // by the catalog's id

    size_t most_kept; // the rest is private
    size_t count_to_reduce;
    uint64_t latest_ns;
    uint32_t flush_name;
};

struct model span_events_model(struct span_events *spans);
void span_events_release(struct span_events *spans);

#endif
