// The hash of a thread's open spans, which is the handle that spantrace_current returns. Equal
// paths give equal handles, so the analyzer's table of them does not grow with the number of calls.
// Does not allocate, lock or make a system call.
#ifndef COLLECTOR_SPAN_PATH_H
#define COLLECTOR_SPAN_PATH_H

#include "collector/state/process_state.h"

enum { HASHED_SPAN_DEPTH = 255, ROOT_HANDLE = 0 };

struct span_path {
    uint64_t depth;
    // Inside a task, spans may go on that another thread began, which only the analyzer knows.
    uint64_t entered_tasks;
    uint64_t depth_outside_tasks;
    bool was_in_task;                       // so the hashes may be wrong
    uint64_t hashes[HASHED_SPAN_DEPTH + 1]; // by depth
    bool carried[HASHED_SPAN_DEPTH + 1];
};

// For a path whose hash is not known: as valid as any other, but never the same twice.
static inline uint64_t span_path_unique_handle(void) {
    static _Atomic uint64_t count;
    return hash_pair(process.key + (uintptr_t)&count, ++count);
}

static inline void span_path_reset(struct span_path *path, bool at_root) {
    path->depth = path->entered_tasks = 0;
    path->was_in_task = false;
    path->hashes[0] = at_root ? ROOT_HANDLE : span_path_unique_handle();
}

static inline uint64_t span_path_handle(const struct span_path *path) {
    return path->depth <= HASHED_SPAN_DEPTH && !path->was_in_task ? path->hashes[path->depth]
                                                                  : span_path_unique_handle();
}

ALWAYS_INLINE void span_path_push(struct span_path *path, uint64_t handle, bool carried) {
    if (likely(++path->depth <= HASHED_SPAN_DEPTH)) {
        path->hashes[path->depth] = handle;
        path->carried[path->depth] = carried;
    }
}

ALWAYS_INLINE void span_path_begin(struct span_path *path, uint64_t name_hash) {
    uint64_t outer = path->hashes[path->depth & HASHED_SPAN_DEPTH];
    span_path_push(path, (outer ^ outer >> 29) * 0x9e3779b97f4a7c15U + name_hash, false);
}

static inline void span_path_enter(struct span_path *path, uint64_t handle) {
    span_path_push(path, handle, true);
}

// Calls that do not pair up have the effect that they have in the analyzer: an end never leaves a
// carried span, and an exit also leaves the spans that are open inside one.
ALWAYS_INLINE void span_path_end(struct span_path *path) {
    path->depth -= path->depth > HASHED_SPAN_DEPTH || (path->depth && !path->carried[path->depth]);
}

static inline void span_path_exit(struct span_path *path) {
    uint64_t depth = path->depth;
    while (depth && depth <= HASHED_SPAN_DEPTH && !path->carried[depth])
        depth--;
    if (depth)
        path->depth = depth - 1;
}

ALWAYS_INLINE void span_path_enter_task(struct span_path *path) {
    path->was_in_task = true;
    if (!path->entered_tasks++)
        path->depth_outside_tasks = path->depth;
}

ALWAYS_INLINE void span_path_leave_task(struct span_path *path) {
    if (likely(path->entered_tasks) && !--path->entered_tasks)
        path->depth = path->depth_outside_tasks;
}

#endif
