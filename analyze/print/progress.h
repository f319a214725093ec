// Progress of long work, on standard error. Short work shows nothing. A terminal gets one line that
// is rewritten and erased; anything else gets a line every ten seconds.
#ifndef ANALYZE_PRINT_PROGRESS_H
#define ANALYZE_PRINT_PROGRESS_H

#include <stdint.h>

// Reads the clock, so call it once a chunk or so, not once an event. `activity` is our own text,
// such as "reading the trace".
void progress_update(const char *activity, uint64_t done, uint64_t total);
// Erases the line. The functions of print/ call it before they write.
void progress_end(void);

#endif
