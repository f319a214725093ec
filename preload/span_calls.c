// The functions behind spantrace.h.
#define SPANTRACE_BUILDING_LIBRARY
#include "preload/spantrace.h"

#include "collector/heap_events.h"
#include "collector/lifecycle.h"
#include "collector/scans.h"
#include "collector/span_events.h"
#include "collector/task_events.h"
#include "preload/linking/dormancy.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"

ALWAYS_INLINE bool may_record(void) {
    library_start();
    return !is_dormant();
}

// The usual case of may_record, which needs no frame.
ALWAYS_INLINE bool surely_records(void) {
    return likely(library_is_started && is_recording_mode(hook_mode()));
}

static NOINLINE size_t begin_if_awake(const char *name) {
    return may_record() ? record_scope_begin(name) : 0;
}

static NOINLINE void end_if_awake(void) {
    if (!is_dormant())
        record_span_end();
}

void spantrace_begin(const char *name) {
    if (surely_records())
        record_span_begin(name);
    else
        begin_if_awake(name);
}

void spantrace_end(void) {
    if (surely_records())
        record_span_end();
    else
        end_if_awake();
}

void spantrace_label(const char *text) {
    record_label(text);
}

void spantrace_count(const char *name, int64_t delta) {
    if (may_record())
        record_count(name, delta);
}

void spantrace_mark(const char *name) {
    if (may_record())
        record_mark(name);
}

spantrace_handle spantrace_current(void) {
    return record_handle();
}

void spantrace_enter(spantrace_handle handle) {
    if (may_record())
        record_enter(handle);
}

void spantrace_exit(void) {
    record_exit();
}

void spantrace_pool_alloc(const char *pool, const void *ptr, size_t size) {
    if (may_record() && ptr)
        record_pool_allocation(pool, ptr, size, HOOK_FRAME);
    signal_fence(); // not a tail call: the frame must outlast the walk
}

void spantrace_pool_free(const char *pool, const void *ptr) {
    if (ptr)
        record_pool_free(pool, ptr, HOOK_CALLER);
}

void spantrace_pause(void) {
    record_pause();
}

void spantrace_resume(void) {
    record_resume();
}

void spantrace_pause_thread(void) {
    record_pause_thread();
}

void spantrace_resume_thread(void) {
    record_resume_thread();
}

static size_t begin_scope(const char *name) {
    return surely_records() ? record_scope_begin(name) : begin_if_awake(name);
}

_Static_assert(SPANTRACE_ROOT == TASK_ROOT && SPANTRACE_HERE == TASK_HERE, "they are passed on");

spantrace_task spantrace_task_open(const char *name, spantrace_task parent) {
    return may_record() ? record_task_open(name, parent) : TASK_ROOT;
}

spantrace_task spantrace_task_open_as(uint64_t key, const char *name, spantrace_task parent) {
    return may_record() ? record_task_open_as(key, name, parent) : TASK_ROOT;
}

void spantrace_task_enter(spantrace_task task) {
    record_task_enter(task);
}

void spantrace_task_leave(spantrace_task task) {
    record_task_leave(task);
}

void spantrace_task_close(spantrace_task task) {
    record_task_close(task);
}

void spantrace_task_label(spantrace_task task, const char *text) {
    record_task_label(task, text);
}

void spantrace_scan(void) {
    library_start();
    lifecycle_notice_fork();
    scan_self(SCAN_BY_CALL, NULL);
}

// Programs find the calls through these. A later release may only add to the end of the second.
EXPORT const struct spantrace_calls_ spantrace_calls = {
    spantrace_begin,      spantrace_end,       spantrace_label, spantrace_count,
    spantrace_mark,       spantrace_current,   spantrace_enter, spantrace_exit,
    spantrace_pool_alloc, spantrace_pool_free, spantrace_pause, spantrace_resume,
};
EXPORT const struct spantrace_later_calls_ spantrace_later_calls = {
    SPANTRACE_PLACE_(resume_thread),
    spantrace_scan,
    begin_scope,
    record_scope_end,
    spantrace_task_open,
    record_task_enter,
    record_task_leave,
    record_task_close,
    record_task_label,
    record_pause_thread,
    record_resume_thread,
};
