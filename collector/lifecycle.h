// The life of a traced process: its start, its forks and children, and its end.
// Makes system calls; takes no lock and does not allocate.
#ifndef COLLECTOR_LIFECYCLE_H
#define COLLECTOR_LIFECYCLE_H

#include "collector/file/trace_file.h"
#include "collector/state/process_state.h"

struct program {
    char **arguments;
    const char *allocator; // the module that serves malloc
    uint32_t flags;        // enum process_flag
};

// With process.settings in place. If it fails it complains, and nothing is recorded.
void lifecycle_start(struct program *program);

// The handlers for pthread_atfork.
void lifecycle_before_fork(void);
void lifecycle_after_fork_in_parent(void);
void lifecycle_after_fork_in_child(void);

// Starts a child that was forked without those handlers. Quick when there is nothing to do.
void lifecycle_notice_fork(void);

// Appends the entry, if the process is being recorded.
void lifecycle_note(struct entry *entry);
// The host is about to change its user, its root or its namespaces.
void lifecycle_before_losing_access(void);

// Does nothing after vfork. A second call only corrects the status. `exit_function` is for
// scan_self.
void lifecycle_exit(int status, const void *exit_function);

#endif
