// The program's arguments and variables. They are read directly: some programs, such as bash,
// replace getenv and setenv, and a hook may run before the C library has set `environ`.
#ifndef PRELOAD_LAUNCH_ENVIRONMENT_H
#define PRELOAD_LAUNCH_ENVIRONMENT_H

#include "collector/state/process_state.h"

char **environment_arguments(void);
// NULL if the variable is unset or empty.
const char *environment_find(const char *name);

// A wrong setting gets a line on stderr, and its default.
void environment_read_settings(struct settings *settings);
// The last is for a program that an attached process has started: it joins while that lasts.
enum start_setting { START_ON, START_OFF, START_IF_ATTACHED };
enum start_setting environment_read_start(void);
// These assignments, ended by NULL, come before the process's own from now on. They must last.
void environment_override(char **list);

// Adds the variables by which descendants, and libraries that emit spans, find us.
void environment_prepare_for_descendants(void);

#endif
