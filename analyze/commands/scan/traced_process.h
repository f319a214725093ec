// Finds the recorder inside a running process, and the trace that it writes.
#ifndef ANALYZE_COMMANDS_SCAN_TRACED_PROCESS_H
#define ANALYZE_COMMANDS_SCAN_TRACED_PROCESS_H

#include "analyze/read/raw_trace.h"
#include "analyze/support/error.h"
#include "scanner/facts.h"

#include <limits.h>

struct traced_process {
    uint32_t pid;
    char folder[32]; // in /proc
    struct scan_facts facts;
    char trace_path[PATH_MAX]; // as the process sees it
    struct raw_trace trace;    // open for appending; the caller closes it
};

bool find_traced_process(uint32_t pid, struct traced_process *process, struct error *error);

#endif
