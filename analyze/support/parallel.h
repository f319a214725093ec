// Runs a few long jobs at once, each on a thread.
#ifndef ANALYZE_SUPPORT_PARALLEL_H
#define ANALYZE_SUPPORT_PARALLEL_H

#include <stddef.h>

// Each further job takes memory, and leaves more to merge.
enum { MAX_PARALLEL_JOBS = 8 };

// The cores that this process may use, from 1 to MAX_PARALLEL_JOBS.
size_t usable_cores(void);
// Calls `job` with each index below `count`, and waits. The caller's thread does the first, and any
// for which no thread could be had.
void run_in_parallel(size_t count, void (*job)(void *context, size_t index), void *context);

#endif
