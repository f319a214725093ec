// Gets the recorder into the programs that we start.
#ifndef ANALYZE_COMMANDS_RECORD_PRELOAD_H
#define ANALYZE_COMMANDS_RECORD_PRELOAD_H

#include "analyze/support/error.h"

// Finds libspantrace.so and puts it first in our LD_PRELOAD.
bool preload_recorder(struct error *error);

// Why the loader will not preload anything into this program, as in "is linked statically"; NULL if
// nothing is known to stop it.
const char *preload_obstacle(const char *program_path);

#endif
