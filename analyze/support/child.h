// Runs a program to its end, through no shell, and passes on the signals that are sent to us.
#ifndef ANALYZE_SUPPORT_CHILD_H
#define ANALYZE_SUPPORT_CHILD_H

#include "analyze/support/error.h"

#include <sys/types.h>

struct child {
    pid_t pid;
    int wait_status;
    int start_errno; // why it could not be started
};

// `words` ends with NULL; the first is looked up in PATH. The program's standard output becomes
// `output_descriptor`. False if it could not be started.
bool child_run(char *const *words, int output_descriptor, struct child *child, struct error *error);

// "exited with status 3" or "was killed by signal 9 (Killed)". The caller frees it.
char *describe_wait_status(int wait_status);

// The file that running `name` would start, or NULL. The caller frees it.
char *find_program(const char *name);

#endif
