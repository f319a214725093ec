// Starts the library, from its constructor or from whichever hook is called before that.
// preload/start.c does the work.
#ifndef PRELOAD_LINKING_LIBRARY_START_H
#define PRELOAD_LINKING_LIBRARY_START_H

#include "collector/system/compiler.h"

extern HIDDEN _Atomic bool library_is_started;

bool library_start_slowly(void);

// False only in the thread that is starting it, when the start itself has called a hook.
ALWAYS_INLINE bool library_start(void) {
    return likely(library_is_started) || library_start_slowly();
}

#endif
