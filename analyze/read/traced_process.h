// Finds the recorder inside a running process, and the trace that it writes.
#ifndef ANALYZE_READ_TRACED_PROCESS_H
#define ANALYZE_READ_TRACED_PROCESS_H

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

bool parse_pid(const char *text, uint32_t *pid, struct error *error);
// False if it has no recorder, with an errno of 0, or cannot be looked into.
bool read_recorder_facts(uint32_t pid, struct scan_facts *facts, bool *is_recording);
bool find_traced_process(uint32_t pid, struct traced_process *process, struct error *error);

#endif
