// The calls that reap and end processes, start threads, and change who a process is. They let the
// trace say how each process ended.
#ifndef PRELOAD_PROCESS_HOOKS_H
#define PRELOAD_PROCESS_HOOKS_H

// Called from the constructor, since registering a handler takes the C library's locks.
void process_hooks_register_handlers(void);

#endif
