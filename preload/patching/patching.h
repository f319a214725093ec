// Patches the functions that SPANTRACE_SPANS names, and an allocator that no hook stands in for. A
// module is patched before any of its code has run, or else while `attach` holds the threads, so no
// thread can be in the bytes that change.
#ifndef PRELOAD_PATCHING_PATCHING_H
#define PRELOAD_PATCHING_PATCHING_H

#include "collector/lifecycle.h"
#include "preload/patching/planner.h"

// Before the recording starts: plans for the modules that are there, and notes in `program` which
// allocator will be seen.
void patching_prepare(struct program *program);
// After that: carries the plan out, unless nothing is being recorded. Fails if the library was
// loaded late, and would see no allocation.
struct failure patching_start(void);
// At the end of an attachment. Call it aside.
void patching_undo(void);

#endif
