// Where the trace goes: choosing its name, making way for it, and telling descendants.
// Makes system calls; does not allocate. Call it aside.
#ifndef COLLECTOR_FILE_TRACE_PATH_H
#define COLLECTOR_FILE_TRACE_PATH_H

#include "collector/system/descriptor.h"

#define SESSION_VARIABLE "SPANTRACE_SESSION"

// Joins an ancestor's trace, or else starts one. Opens the trace and its pending file, and sets the
// process's clock. Complains if it fails. `program` is the name for %e.
bool trace_path_open(const char *program);

// The same through descriptors that `attach` has passed, which this closes. Returns 0 or an error.
long trace_path_adopt(const char *path, struct descriptor_use trace, struct descriptor_use pending);

// Whether an ancestor has chosen the trace for this process.
bool trace_path_has_session(void);
// "SPANTRACE_SESSION=...", by which descendants find the trace. If there is none, it keeps them
// from starting one that would pass for the whole run's.
char *trace_path_session_assignment(void);
// Whether a program with these values of SPANTRACE_SESSION and SPANTRACE_OUTPUT joins our trace.
// Either may be NULL.
bool trace_path_is_named_by(const char *session, const char *output);
// Whether the program after an exec can open the trace by its path.
bool trace_path_is_in_reach(void);

#endif
