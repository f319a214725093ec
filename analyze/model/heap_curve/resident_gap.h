// Notices a process whose resident size is far above what was traced, and says the likely cause.
// docs/timeline.md states the rule. It hears only the samples, so it costs nothing per event.
#ifndef ANALYZE_MODEL_HEAP_CURVE_RESIDENT_GAP_H
#define ANALYZE_MODEL_HEAP_CURVE_RESIDENT_GAP_H

#include "analyze/replay/replay.h"

struct resident_gaps {
    const struct trace *trace;
    const struct replay_result *result;
    ARRAY(struct process_gap) processes;
};

// For a replay of the heap, on every thread and from the start; set the first two fields.
struct listener resident_gaps_listener(struct resident_gaps *gaps);
// Adds one warning, about the widest gap, and releases `gaps`.
void resident_gaps_finish(struct resident_gaps *gaps, const struct catalog *catalog,
                          struct health *health);

#endif
