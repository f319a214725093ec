// Runs one scan of this process and writes it to the trace. Threads cannot stop each other without
// signals, so where there are several, a short-lived child holds them still and does the scan.
// Makes system calls; call it aside.
#ifndef COLLECTOR_SCANNING_RUNNER_H
#define COLLECTOR_SCANNING_RUNNER_H

#include "scanner/scanner.h"

// `ptracer` is what the program has given to PR_SET_PTRACER, or 0.
void run_scan(struct scan_request *request, unsigned long ptracer);
// Notes a scan that was not begun.
void write_no_scan(enum scan_occasion occasion, enum scan_outcome outcome, long error,
                   uint64_t resident_bytes);

#endif
