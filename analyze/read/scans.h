// The scans of a trace. Opening finds where they are; their contents are read when they are needed.
#ifndef ANALYZE_READ_SCANS_H
#define ANALYZE_READ_SCANS_H

#include "analyze/support/memory.h"
#include "collector/format/scan.h"

struct trace_scan {
    uint32_t process;
    uint64_t time_ns;
    enum scan_occasion occasion;
    enum scan_outcome outcome;
    int error_number;        // why it is not SCAN_WHOLE, or 0
    uint64_t resident_bytes; // that were read, or would have been
    uint64_t pause_ns;       // for which the process stood still

    uint32_t entry; // these two are indexes into the trace's entries; NO_ID if it has only parts
    ARRAY(uint32_t) parts;
};

// Whether it shows which blocks point to which. Only SCAN_WHOLE is proof.
static inline bool scan_has_pointers(const struct trace_scan *scan) {
    return scan->outcome == SCAN_WHOLE || scan->outcome == SCAN_RACED;
}

#endif
