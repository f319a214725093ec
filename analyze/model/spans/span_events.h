// Turns span instances into the events of a timeline, merging those that a plan does not keep.
//
// A run is the spans on one thread between two edges of kept spans. It becomes one event for each
// path in it, with the sums of the durations, counts, bytes and counters. These lie side by side
// from the run's start, so they still nest, and every name keeps its self and total time.
#ifndef ANALYZE_MODEL_SPANS_SPAN_EVENTS_H
#define ANALYZE_MODEL_SPANS_SPAN_EVENTS_H

#include "analyze/model/analysis.h"

// The tracer's own pauses are spans of this name, so that viewers take them out of self times.
#define FLUSH_SPAN_NAME "[spantrace flush]"

// All zero keeps every span.
struct span_plan {
    bool is_reduced;
    struct id_map kept; // of serials. A kept span's parent is kept.
    uint64_t run_ns;    // a run that has lasted this long takes no further spans
};

// In a merged span, `self.span_count` is how many were begun, and there is no label. A flush has
// the path NO_ID. Roots come too, unless nothing happened outside every span.
typedef void span_event_handler(void *context, const struct span_instance *span, bool is_merged);

struct span_events;

struct span_events *span_events_create(struct catalog *catalog, const struct span_plan *plan,
                                       span_event_handler *handle, void *context);
struct model span_events_model(struct span_events *events);
void span_events_destroy(struct span_events *events);

#endif
