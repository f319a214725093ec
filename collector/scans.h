// When the process scans itself, and what it keeps ready for a scan from outside. Makes system
// calls. Keeps errno, and does not allocate. A scan waits for one that another thread has begun.
#ifndef COLLECTOR_SCANS_H
#define COLLECTOR_SCANS_H

#include "collector/format/scan.h"
#include "collector/system/compiler.h"

// Once the process has its identity, and again in a forked child.
void scans_start(void);

// SPANTRACE_SCAN decides about the two occasions at exit. `exit_function` is the C library's
// function that has called us, or NULL: its frames and ours hold nothing of the program's but
// litter.
void scan_self(enum scan_occasion occasion, const void *exit_function);

// From the last destructor of a thread, with that function's frame.
void scans_note_thread_end(const void *frame);
void scans_note_allocator_mapping(struct address_range range);
// Before anyone unmaps the range.
void scans_note_unmapping(struct address_range range);
// Before the program's own call of prctl, or of seccomp.
void scans_note_filter(void);
bool program_has_own_filter(void);
void scans_note_ptracer(unsigned long ptracer);

#endif
