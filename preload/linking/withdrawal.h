// The library exports a hook for every function of every allocator, but must define nothing that
// the program would not have had: programs test for such functions, and a plug-in that brings its
// own operator new must get that one. So before any constructor runs, each hook that no other
// module backs is taken out of our symbol table, and the loader then binds as it would without us.
#ifndef PRELOAD_LINKING_WITHDRAWAL_H
#define PRELOAD_LINKING_WITHDRAWAL_H

#include "preload/linking/dynamic_table.h"

// The loader has usually had it done by now. Makes system calls; does not allocate or lock.
void withdraw_unbacked_hooks(void);

// For a library that was loaded late: its symbols as they were before.
void read_withdrawn_hooks(struct dynamic_table *table);
// Also into a part that the loader has made read-only. The loader must not be working on it.
void store_in_module(uintptr_t *slot, uintptr_t value);

#endif
