// Where the recorder is that belongs to this analyzer.
#ifndef ANALYZE_SUPPORT_RECORDER_PATH_H
#define ANALYZE_SUPPORT_RECORDER_PATH_H

#include "analyze/support/error.h"

#define LIBRARY "libspantrace.so"

// Beside us, in our ../lib, or on the loader's path; else NULL. The caller frees it.
char *find_recorder(struct error *error);

#endif
