// Ends the program with exit_out_of_memory() when memory runs out inside a library. libdw, libelf
// and the demanglers would crash, or go on as if the file had no such line or name.
#ifndef ANALYZE_SUPPORT_MEMORY_GUARD_H
#define ANALYZE_SUPPORT_MEMORY_GUARD_H

#include <stdbool.h>

// Linking this module guards the heap; this guards the main thread's stack. `top` is main's frame.
void guard_stack(const void *top);

// Whether this build has a sanitizer, which may look for leaks at exit.
bool is_sanitized(void);

#endif
