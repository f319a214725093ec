// Patches the functions that SPANTRACE_SPANS names, and an allocator inside the executable. A
// module is patched before any of its code has run, so no thread can be in the bytes that change.
#ifndef PRELOAD_PATCHING_PATCHING_H
#define PRELOAD_PATCHING_PATCHING_H

#include <stdbool.h>

// Before lifecycle_start: plans for the modules that came with the program. Returns the name of the
// allocator that is to be patched, or NULL; always NULL if a malloc stays that is not hooked.
const char *patching_prepare(bool malloc_is_hooked);
// After it: carries the plan out, unless nothing is being recorded.
void patching_start(void);

#endif
