// Single instances of spans, in order of start. Only those that are chosen are held in memory.
#ifndef ANALYZE_MODEL_SPANS_INSTANCES_H
#define ANALYZE_MODEL_SPANS_INSTANCES_H

#include "analyze/model/analysis.h"

struct instance_choice {
    const char *focus;  // only instances at or below this path; or NULL
    const char *search; // only instances whose name or label contains this, and those inside them
    uint64_t from_ns;   // only instances that were open at some time between these two
    uint64_t to_ns;
    uint64_t depth; // at most this many levels
    uint64_t limit; // only the first so many
};

struct instance {
    struct span_instance span; // with its own label and counters, and with live bytes
    uint32_t parent;           // the nearest chosen instance around it, or NO_ID
    uint32_t level;            // how many chosen ones are around it
};

struct instances {
    ARRAY(struct instance) chosen;
    uint64_t past_limit; // how many more there are
    uint64_t time_ns;    // of all spans of the chosen processes and threads
};

// Replays the trace, twice if the choice or its tasks need it. Release the result either way.
bool instances_collect(struct instances *instances, struct analysis *analysis,
                       const struct instance_choice *choice, struct error *error);
void instances_release(struct instances *instances);

#endif
