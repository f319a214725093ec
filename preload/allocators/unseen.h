// Notices allocations that go past the hooks, so that the trace does not claim to be complete.
// Makes system calls; takes no lock and does not allocate.
#ifndef PRELOAD_ALLOCATORS_UNSEEN_H
#define PRELOAD_ALLOCATORS_UNSEEN_H

#include "preload/linking/next.h"

// Also checks whether a module calls a function of mimalloc that is newer than our hooks.
void unseen_start(bool malloc_is_hooked);
// The code at `caller` has asked the kernel for memory in the way that allocators do. That is how
// one shows itself that is linked into a module, or was loaded after the start.
void unseen_check_bulk_request(uintptr_t caller);
// Before a plug-in goes, or with NULL before all do: did RTLD_DEEPBIND take it past us?
void unseen_check_binding(const struct link_map *plug_in);

#endif
