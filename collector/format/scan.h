// Scans: which words of a process's memory point into its heap. docs/internals/format.md is the
// specification.
#ifndef SPANTRACE_FORMAT_SCAN_H
#define SPANTRACE_FORMAT_SCAN_H

#include <stdbool.h>
#include <stdint.h>

enum scan_occasion {
    SCAN_AT_EXIT,            // after every destructor: it shows what is lost
    SCAN_BEFORE_DESTRUCTORS, // as exit begins: it shows who holds what the destructors will free
    SCAN_BY_CALL,            // spantrace_scan
    SCAN_FROM_OUTSIDE,       // spananalyze scan
};

enum scan_outcome {
    SCAN_WHOLE,
    SCAN_RACED,     // other threads could not be stopped
    SCAN_CUT_SHORT, // memory could not be listed or read, or the trace not written
    // The rest were not begun.
    SCAN_TURNED_OFF,
    SCAN_TOO_LARGE,         // for SPANTRACE_SCAN=auto
    SCAN_TOO_MANY_POINTERS, // likewise
    SCAN_IN_SANDBOX,        // likewise: the program has installed a seccomp filter
    SCAN_OUTCOME_COUNT
};

// With none of these, a region's words are roots.
enum region_flag {
    REGION_HAS_BLOCKS = 1,   // pointers into it were recorded
    REGION_OF_ALLOCATOR = 2, // what lies between its blocks is no root
    REGION_IS_STACK = 4,     // the used part of the stack whose pointer is at its start
};

// A scan leaves an eighth of SPANTRACE_MAX_SIZE to the events.
enum { SCAN_SPARES_SHARE = 8 };

enum layout_flag {
    LAYOUT_BLOCKS_HAVE_SLACK = 1, // the program has asked how large its blocks really are
    LAYOUT_HAS_UNKNOWN_BLOCK = 2, // a realloc was half done
};

// Each pointer of a part is one varint in each of two columns. The first holds the distance in
// words from the last pointer's place, and below it these bits. The second is the signed distance
// of the value from its base.
enum {
    POINTER_BASE_IS_PLACE = 1, // otherwise it is the last value
    POINTER_IS_IN_BYTES = 2,   // otherwise the distance is in words
    POINTER_GAP_SHIFT = 2,
    SCAN_WORD_BYTES = 8,
};

#endif
