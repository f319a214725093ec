// Stacks from libunwind: the portable method, and the oracle for ours. It is loaded privately and
// only when asked for, because it exports _Unwind_* symbols that the host must not bind to.
// It may allocate, takes the loader's lock, and keeps a pipe open.
#ifndef COLLECTOR_STACK_LIBUNWIND_WALK_H
#define COLLECTOR_STACK_LIBUNWIND_WALK_H

#include "collector/stack/full_walk.h"

#define LIBUNWIND_NAME "libunwind.so.8"

bool libunwind_load(void);
// Call it aside.
void libunwind_walk(struct module_table *modules, struct call_addresses *calls);
// Whether this thread is inside libunwind, whose allocations are the tracer's.
bool libunwind_is_running(void);

#endif
