// A hook may be called on a stack with no room to spare, so whatever needs more than a few frames
// runs aside: on a stack of the recorder's own. Signals are blocked there, because the host's
// handlers expect their own stacks. Makes system calls; takes no lock.
#ifndef COLLECTOR_SYSTEM_ASIDE_H
#define COLLECTOR_SYSTEM_ASIDE_H

#include "collector/system/pool.h"

enum { ASIDE_STACK_BYTES = 160 << 10 };

extern HIDDEN struct pool aside_stacks;
extern HIDDEN __thread bool is_aside;

// Work that is aside already just calls `work`.
void run_aside(void (*work)(void *context), void *context);

#endif
