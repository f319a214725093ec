// An allocator inside the executable, whose functions are patched since no hook can stand in for
// them.
#ifndef PRELOAD_ALLOCATORS_INNER_H
#define PRELOAD_ALLOCATORS_INNER_H

#include "collector/patched_calls.h"

// A quick look for the names of one that does not replace malloc. Call it aside.
bool inner_allocator_may_exist(void);

// Makes the call, and records it. `result` stays as it is if the function has none.
void inner_allocator_call(const struct patched_function *function, const uintptr_t *arguments,
                          uintptr_t *result, const uintptr_t *hook_frame);

#endif
