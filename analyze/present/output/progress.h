// Progress of long work, on standard error. Short work shows nothing. A terminal gets one line that
// is rewritten and erased; anything else gets a line every ten seconds.
#ifndef ANALYZE_PRESENT_OUTPUT_PROGRESS_H
#define ANALYZE_PRESENT_OUTPUT_PROGRESS_H

#include <stdint.h>

// Reads the clock, so call it once a chunk or so, not once an event. `activity` is our own text,
// such as "reading the trace".
void progress_update(const char *activity, uint64_t done, uint64_t total);
// Erases the line. The functions of this folder call it before they write.
void progress_end(void);

#endif
