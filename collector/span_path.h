// The hash of a thread's open spans, which is the handle that spantrace_current returns. Equal
// paths give equal handles, so the analyzer's table of them does not grow with the number of calls.
// Does not allocate, lock or make a system call.
#ifndef COLLECTOR_SPAN_PATH_H
#define COLLECTOR_SPAN_PATH_H

#include "collector/format/events.h"
#include "collector/state/process_state.h"

enum { HASHED_SPAN_DEPTH = 255, ROOT_HANDLE = 0 };

struct span_path {
    uint64_t depth;
    // Inside a task, spans may go on that another thread began, which only the analyzer knows.
    uint64_t entered_tasks;
    bool is_unsure;                         // a task was entered past HASHED_SPAN_DEPTH
    uint64_t hashes[HASHED_SPAN_DEPTH + 1]; // by depth; that of a task is its number
    uint8_t kinds[HASHED_SPAN_DEPTH + 1];
};

// For a path whose hash is not known: as valid as any other, but never the same twice.
static inline uint64_t span_path_unique_handle(void) {
    static _Atomic uint64_t count;
    return hash_pair(process.key + (uintptr_t)&count, ++count);
}

static inline void span_path_reset(struct span_path *path, bool at_root) {
    path->depth = path->entered_tasks = 0;
    path->is_unsure = false;
    path->hashes[0] = at_root ? ROOT_HANDLE : span_path_unique_handle();
    path->kinds[0] = LEVEL_CARRIED;
}

static inline uint64_t span_path_handle(const struct span_path *path) {
    return path->depth <= HASHED_SPAN_DEPTH && !path->entered_tasks && !path->is_unsure
               ? path->hashes[path->depth]
               : span_path_unique_handle();
}

ALWAYS_INLINE void span_path_push(struct span_path *path, uint64_t handle, enum level_kind kind) {
    if (likely(++path->depth <= HASHED_SPAN_DEPTH)) {
        path->hashes[path->depth] = handle;
        path->kinds[path->depth] = kind;
    } else {
        path->is_unsure |= kind == LEVEL_TASK;
    }
}

ALWAYS_INLINE uint64_t span_path_seed(const struct span_path *path, uint64_t depth) {
    uint64_t outer = path->hashes[depth & HASHED_SPAN_DEPTH];
    return (outer ^ outer >> 29) * 0x9e3779b97f4a7c15U;
}

ALWAYS_INLINE void span_path_begin(struct span_path *path, uint64_t name_hash) {
    span_path_push(path, span_path_seed(path, path->depth) + name_hash, LEVEL_BEGUN);
}

static inline uint64_t span_path_name_hash(const struct span_path *path, uint64_t depth) {
    return path->hashes[depth] - span_path_seed(path, depth - 1);
}

static inline void span_path_enter(struct span_path *path, uint64_t handle) {
    span_path_push(path, handle, LEVEL_CARRIED);
}

// Calls that do not pair up have the effect that they have in the analyzer: an end never leaves a
// carried span or a task, and an exit also leaves the spans that are open inside a carried one.
ALWAYS_INLINE void span_path_end(struct span_path *path) {
    path->depth -= path->depth > HASHED_SPAN_DEPTH || path->kinds[path->depth] % 2 == 0;
}

static inline void span_path_exit(struct span_path *path) {
    uint64_t depth = path->depth;
    while (depth <= HASHED_SPAN_DEPTH && path->kinds[depth] % 2 == 0)
        depth--;
    if (depth > HASHED_SPAN_DEPTH || (depth && path->kinds[depth] == LEVEL_CARRIED))
        path->depth = depth - 1;
}

ALWAYS_INLINE void span_path_enter_task(struct span_path *path, uint64_t task) {
    path->entered_tasks++;
    span_path_push(path, task, LEVEL_TASK);
}

ALWAYS_INLINE bool span_path_has_task_at(const struct span_path *path, uint64_t depth,
                                         uint64_t task) {
    return depth <= HASHED_SPAN_DEPTH && path->kinds[depth] == LEVEL_TASK &&
           path->hashes[depth] == task;
}

ALWAYS_INLINE void span_path_leave_innermost_task(struct span_path *path) {
    path->entered_tasks--;
    path->depth--;
}

// The spans inside it go too. The thread stays in the tasks that it entered later.
static inline void span_path_leave_task(struct span_path *path, uint64_t task) {
    if (path->is_unsure && path->depth > HASHED_SPAN_DEPTH && path->entered_tasks)
        return span_path_leave_innermost_task(path);
    uint64_t known = path->depth < HASHED_SPAN_DEPTH ? path->depth : HASHED_SPAN_DEPTH;
    uint64_t left = known, later = known + 1;
    for (; left && !span_path_has_task_at(path, left, task); left--)
        later = path->kinds[left] == LEVEL_TASK ? left : later;
    if (!left)
        return;
    path->is_unsure |= later <= known && path->depth > known;
    path->entered_tasks--;
    for (path->depth = left - 1; later <= known; later++)
        span_path_push(path, path->hashes[later], path->kinds[later]);
}

#endif
