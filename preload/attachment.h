// A process that records only while `spananalyze attach` asks it to: one that was preloaded with
// SPANTRACE_START=off, or into which attach has loaded the library. collector/format/attaching.h
// tells how the two talk. Makes system calls; takes no lock and does not allocate.
#ifndef PRELOAD_ATTACHMENT_H
#define PRELOAD_ATTACHMENT_H

#include "collector/lifecycle.h"

// As the library starts. The process may be recording, if an attached one has started it.
void attachment_start(const struct program *program);
void attachment_after_fork(void);

#endif
