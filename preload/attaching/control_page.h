// The page through which a dormant process is invited. It is a memfd, which the kernel lets only
// the process's own user and root open. Makes system calls; takes no lock. Call it aside.
#ifndef PRELOAD_ATTACHING_CONTROL_PAGE_H
#define PRELOAD_ATTACHING_CONTROL_PAGE_H

#include "collector/format/attaching.h"

// Also in a forked child, which must not share its parent's. Returns 0 or an error.
long control_page_share(enum hook_mode mode);

#endif
