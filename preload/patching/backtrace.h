// An unwinder finds two frames for each thunk, which the program's own backtrace is not to show.
#ifndef PRELOAD_PATCHING_BACKTRACE_H
#define PRELOAD_PATCHING_BACKTRACE_H

// As the C library's backtrace, which is `original`.
int backtrace_without_ours(const void *original, void **addresses, int capacity);

#endif
