// The trace that a launched program wrote. Only its first entry is read, however long it is.
#ifndef ANALYZE_COMMANDS_RECORD_WRITTEN_TRACE_H
#define ANALYZE_COMMANDS_RECORD_WRITTEN_TRACE_H

#include "analyze/support/child.h"

#include <stdint.h>

// The trace begun since `launch_unix_ns` by `pid` or its child, given SPANTRACE_OUTPUT=`pattern`.
// NULL if there is none; the caller frees it.
char *find_written_trace(const char *pattern, pid_t pid, uint64_t launch_unix_ns);

// A killed process cannot say how it ended, so its parent does.
bool append_child_end(const char *path, const struct child *child);
bool may_have_pending_events(const char *path);

#endif
