#include "collector/task_events.h"

#include "collector/file/restatement.h"
#include "collector/span_events.h"

enum { TASKS_IN_A_RANGE = 1 << 10 };

// A forked child goes on counting, so none of its tasks has the number of one that it inherited.
static _Atomic uint64_t last_range;
static _Atomic uint64_t announced_in_process;

// The time of an event that may follow from what another thread did to the task.
ALWAYS_INLINE uint64_t following_ticks(struct stream *stream) {
    return stream_heap_stamp(stream).ticks;
}

// While one recorder alone opens and enters tasks, no enter follows from another's event.
static struct recorder *_Atomic only_user;
#define SEVERAL_USERS ((struct recorder *)&only_user)

// True if it is the only one.
ALWAYS_INLINE bool note_user(struct recorder *recorder) {
    struct recorder *user = atomic_load_explicit(&only_user, memory_order_relaxed);
    if (user == recorder || user == SEVERAL_USERS)
        return user == recorder;
    if (user || !atomic_compare_exchange_strong(&only_user, &user, recorder))
        only_user = SEVERAL_USERS;
    return false;
}

// Set before the first leave that may suspend a span. Until then, no enter depends on a leave.
static _Atomic bool has_suspended_spans;

ALWAYS_INLINE bool enter_follows_no_other_thread(struct recorder *recorder, uint64_t task) {
    bool has_opened_it = (task ^ (recorder->next_task - 1)) < TASKS_IN_A_RANGE;
    return (has_opened_it && !atomic_load_explicit(&has_suspended_spans, memory_order_relaxed)) ||
           note_user(recorder);
}

static NOINLINE void leave_with_levels_inside(struct span_path *path, uint64_t task) {
    if (!has_suspended_spans)
        has_suspended_spans = true;
    span_path_leave_task(path, task);
}

ALWAYS_INLINE uint64_t new_task(struct recorder *recorder) {
    if (unlikely(recorder->next_task % TASKS_IN_A_RANGE == 0))
        recorder->next_task = ++last_range * TASKS_IN_A_RANGE;
    return recorder->next_task++;
}

// `task` is TASK_ROOT for a new number.
ALWAYS_INLINE uint64_t open_task(uint64_t task, const char *name, uint64_t parent,
                                 const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return TASK_ROOT;
    announce_once(&announced_in_process, NOTICE_HAS_TASKS);
    note_user(recorder);
    struct stream *stream = &recorder->stream;
    uint32_t name_id = name_find(&recorder->names, stream, name)->id;
    task = task ?: new_task(recorder);
    writer_put_task(&stream->writer, task);
    writer_put(&stream->writer, COLUMN_SITES, name_id);
    writer_put(&stream->writer, COLUMN_ADDRESSES,
               parent < FIRST_TASK ? parent : FIRST_TASK + zigzag((int64_t)(parent - task)));
    stream_commit_timed(stream, OP_TASK_OPEN, following_ticks(stream));
    recorder_give_back(recorder);
    return task;
}

uint64_t record_task_open(const char *name, uint64_t parent) {
    return open_task(TASK_ROOT, name, parent, HOOK_FRAME);
}

uint64_t record_task_open_as(uint64_t key, const char *name, uint64_t parent) {
    return open_task(key | KEYED_TASK, name, parent, HOOK_FRAME);
}

void record_task_enter(uint64_t task) {
    struct recorder *recorder = task < FIRST_TASK ? NULL : recorder_take_in_span(HOOK_FRAME);
    if (!recorder)
        return;
    before_edge(recorder);
    span_path_enter_task(&recorder->path, task);
    writer_put_task(&recorder->stream.writer, task);
    stream_commit_timed(&recorder->stream, OP_TASK_ENTER,
                        enter_follows_no_other_thread(recorder, task)
                            ? read_quick_ticks()
                            : following_ticks(&recorder->stream));
    after_edge(recorder);
    recorder_give_back(recorder);
}

void record_task_leave(uint64_t task) {
    struct recorder *recorder = task < FIRST_TASK ? NULL : recorder_take();
    if (!recorder)
        return;
    before_edge(recorder);
    bool is_last = task == recorder->stream.writer.last_task;
    if (!is_last)
        writer_put_task(&recorder->stream.writer, task);
    stream_commit_timed(&recorder->stream, is_last ? OP_TASK_LEAVE_LAST : OP_TASK_LEAVE,
                        read_quick_ticks());
    if (likely(span_path_has_task_at(&recorder->path, recorder->path.depth, task)))
        span_path_leave_innermost_task(&recorder->path);
    else
        leave_with_levels_inside(&recorder->path, task);
    after_edge(recorder);
    recorder_give_back(recorder);
}

void record_task_close(uint64_t task) {
    struct recorder *recorder = task < FIRST_TASK ? NULL : recorder_take();
    if (!recorder)
        return;
    before_edge(recorder); // the thread may still be in it
    writer_put_task(&recorder->stream.writer, task);
    stream_commit_timed(&recorder->stream, OP_TASK_CLOSE, following_ticks(&recorder->stream));
    after_edge(recorder);
    recorder_give_back(recorder);
}

void record_task_label(uint64_t task, const char *text) {
    struct recorder *recorder = task < FIRST_TASK ? NULL : recorder_take();
    if (!recorder)
        return;
    struct stream *stream = &recorder->stream;
    uint8_t *start = stream_record_start(stream);
    bool is_last = task == stream->writer.last_task;
    uint8_t *end = put_name(put_varint(start, is_last ? 0 : task), text);
    if (is_last) // then its place in this stream is after the open, and it needs no time
        stream_define(stream, RECORD_TASK_LABEL, end);
    else
        stream_record_at(stream, RECORD_TASK_LABEL, end, following_ticks(stream));
    recorder_give_back(recorder);
}
