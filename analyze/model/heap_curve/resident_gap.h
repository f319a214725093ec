// Notices a process whose resident size is far above what was traced, and says the likely cause.
// It hears only the samples, so it costs nothing per event.
#ifndef ANALYZE_MODEL_HEAP_CURVE_RESIDENT_GAP_H
#define ANALYZE_MODEL_HEAP_CURVE_RESIDENT_GAP_H

#include "analyze/model/analysis.h"

// Set the first two, and free `processes.items`.
struct resident_gaps {
    struct analysis *analysis;
    uint32_t pid; // 0 for all
    ARRAY(struct process_gap) processes;
};

// It warns when it is finished. It is no model if the options leave out a part of the heap.
struct model resident_gaps_model(struct resident_gaps *gaps);
// Adds one warning to the analysis's health, about the widest gap.
void warn_of_resident_gap(const struct resident_gaps *gaps);

#endif
