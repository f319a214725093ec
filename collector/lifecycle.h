// The life of a traced process: its start, its forks and children, and its end.
// Makes system calls; takes no lock and does not allocate.
#ifndef COLLECTOR_LIFECYCLE_H
#define COLLECTOR_LIFECYCLE_H

#include "collector/process_state.h"

struct program {
    char **arguments;
    const char *allocator; // the module that serves malloc
    uint32_t flags;        // enum process_flag
};

// With process.settings in place. If it fails it complains, and nothing is recorded.
void lifecycle_start(const struct program *program);

// The handlers for pthread_atfork.
void lifecycle_before_fork(void);
void lifecycle_after_fork_in_parent(void);
void lifecycle_after_fork_in_child(void);

// Starts a child that was forked without those handlers. Quick when there is nothing to do.
void lifecycle_notice_fork(void);

// `pid` is 0 for the caller's own, which after vfork is not the traced process's.
void lifecycle_note_exec(uint32_t pid, const char *path, struct clock_pair before);
void lifecycle_note_exec_failed(void);
void lifecycle_note_child_end(uint32_t pid, int wait_status);

// Does nothing after vfork, or a second time.
void lifecycle_exit(int status);

#endif
