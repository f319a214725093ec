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

// In its place, for a process that waits for `attach`. False if it could never be recorded.
bool lifecycle_start_dormant(struct program *program);
// With process.settings in place; call it aside. Of `program`, the arguments are not read. Closes
// the descriptors, and returns 0 or an error.
long lifecycle_attach(const struct program *program, const char *path, struct descriptor_use trace,
                      struct descriptor_use pending);
// Stops the recording if `attach` has let go, or has died. `ticks` is the present, or UINT64_MAX
// for a look that cannot wait.
void lifecycle_check_attachment(uint64_t ticks);
// Once it has stopped: gives back the recorders' tables and the files. False if some thread still
// uses them; it may then be called again. Call it aside.
bool lifecycle_detach(void);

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
