// Which of a trace's scans tell the most about holders.
#ifndef ANALYZE_MODEL_SCANS_SCAN_CHOICE_H
#define ANALYZE_MODEL_SCANS_SCAN_CHOICE_H

#include "analyze/read/trace.h"

static inline bool was_asked_for(const struct trace_scan *scan) {
    return scan->occasion == SCAN_BY_CALL || scan->occasion == SCAN_FROM_OUTSIDE;
}

// Of two scans of a process: one that was asked for is best, then the one before its destructors,
// and among equals the later. `earlier` may be NULL.
bool shows_holders_better(const struct trace_scan *later, const struct trace_scan *earlier);

// The scans that one pid has had, in order of time. Users count them from 1.
struct scan_choice {
    uint32_t pid;
    ARRAY(const struct trace_scan *) scans;
    const struct trace_scan *shown;   // NULL if none has pointers
    const struct trace_scan *earlier; // to compare it with; or NULL
    size_t other_pid_count;           // that could have been chosen
};

// With a `pid` of 0 it takes the process with the most memory, among those for which a scan was
// asked if there are any. The caller frees `scans.items`.
struct scan_choice choose_scans(const struct trace *trace, uint32_t pid);
// The last one before `scan` that was asked for in the same process, if `scan` was too; or NULL.
const struct trace_scan *scan_to_compare(const struct scan_choice *choice,
                                         const struct trace_scan *scan);
// The best to show of those after `earlier`, or NULL.
const struct trace_scan *best_scan_after(const struct scan_choice *choice,
                                         const struct trace_scan *earlier);
size_t scan_number(const struct scan_choice *choice, const struct trace_scan *scan);

#endif
