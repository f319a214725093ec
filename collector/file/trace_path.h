// Where the trace goes: choosing its name, making way for it, and telling descendants.
// Runs once, at the start. Makes system calls; does not allocate.
#ifndef COLLECTOR_FILE_TRACE_PATH_H
#define COLLECTOR_FILE_TRACE_PATH_H

#include <stdbool.h>

#define SESSION_VARIABLE "SPANTRACE_SESSION"

// Joins an ancestor's trace, or else starts one. Opens the trace and its pending file, and sets the
// process's clock. Complains if it fails.
bool trace_path_open(void);

// "SPANTRACE_SESSION=...", by which descendants find the trace.
char *trace_path_session_assignment(void);

#endif
