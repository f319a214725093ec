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

// Adds the variables by which descendants, and libraries that emit spans, find us.
void environment_prepare_for_descendants(void);

#endif
