// The hash of a thread's open spans, which is the handle that spantrace_current returns. Equal
// paths give equal handles, so the analyzer's table of them does not grow with the number of calls.
// Does not allocate, lock or make a system call.
#ifndef COLLECTOR_SPAN_PATH_H
#define COLLECTOR_SPAN_PATH_H

#include "collector/process_state.h"

enum { HASHED_SPAN_DEPTH = 255, ROOT_HANDLE = 0 };

struct span_path {
    uint64_t depth;
    uint64_t hashes[HASHED_SPAN_DEPTH + 1]; // by depth
};

// For a path whose hash is not known: as valid as any other, but never the same twice.
static inline uint64_t span_path_unique_handle(void) {
    static _Atomic uint64_t count;
    return hash_pair(process.key + (uintptr_t)&count, ++count);
}

static inline void span_path_reset(struct span_path *path, bool at_root) {
    path->depth = 0;
    path->hashes[0] = at_root ? ROOT_HANDLE : span_path_unique_handle();
}

static inline uint64_t span_path_handle(const struct span_path *path) {
    return path->depth <= HASHED_SPAN_DEPTH ? path->hashes[path->depth] : span_path_unique_handle();
}

ALWAYS_INLINE void span_path_enter(struct span_path *path, uint64_t handle) {
    if (likely(++path->depth <= HASHED_SPAN_DEPTH))
        path->hashes[path->depth] = handle;
}

ALWAYS_INLINE void span_path_begin(struct span_path *path, uint64_t name_hash) {
    span_path_enter(path, hash_pair(path->hashes[path->depth & HASHED_SPAN_DEPTH], name_hash));
}

ALWAYS_INLINE void span_path_leave(struct span_path *path) {
    path->depth -= path->depth > 0;
}

#endif
