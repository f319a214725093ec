// Starts the library, from its constructor or from whichever hook is called before that.
#ifndef PRELOAD_START_H
#define PRELOAD_START_H

#include "collector/system/compiler.h"

extern HIDDEN _Atomic bool library_is_started;

bool library_start_slowly(void);

// False only in the thread that is starting it, when the start itself has called a hook.
ALWAYS_INLINE bool library_start(void) {
    return likely(library_is_started) || library_start_slowly();
}

// Returns false if the program replaces one of the operators.
bool cxx_hooks_start(bool malloc_is_hooked);
// Called from the constructor, since registering a handler takes the C library's locks.
void process_hooks_register_handlers(void);

#endif
