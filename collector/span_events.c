#include "collector/span_events.h"

#include "collector/file/restatement.h"

ALWAYS_INLINE void begin_span(struct recorder *recorder, const struct name *name) {
    before_edge(recorder);
    put_span_begin(recorder, name->id, name->hash, read_quick_ticks());
    after_edge(recorder);
}

ALWAYS_INLINE void end_span(struct recorder *recorder) {
    before_edge(recorder);
    put_span_end(recorder, read_quick_ticks());
    after_edge(recorder);
}

void write_span_begin(struct recorder *recorder, const struct name *name) {
    begin_span(recorder, name);
}

void write_span_end(struct recorder *recorder) {
    end_span(recorder);
}

// 0 if the recorder does not know it.
ALWAYS_INLINE size_t known_depth(const struct recorder *recorder) {
    return recorder->borrowed || recorder->path.entered_tasks ? 0 : recorder->path.depth;
}

static NOINLINE size_t begin_slowly(const char *name) {
    struct recorder *recorder = recorder_take_in_span(HOOK_FRAME);
    if (!recorder)
        return 0;
    begin_span(recorder, name_find(&recorder->names, &recorder->stream, name));
    size_t depth = known_depth(recorder);
    recorder_give_back(recorder);
    return depth;
}

ALWAYS_INLINE struct recorder *take_for_quick_edge(void) {
    return unlikely(process.settings.metrics) ? NULL : recorder_take_quickly();
}

// Calls nothing, so the caller gives the recorder back. NULL if begin_slowly is needed.
ALWAYS_INLINE struct recorder *begin_quickly(const char *text) {
    struct recorder *recorder = take_for_quick_edge();
    if (unlikely(!recorder))
        return NULL;
    const struct name *name = *name_guess(&recorder->names, text);
    if (unlikely(!name || !text || name->literal != text))
        return recorder_put_back(recorder);
    put_span_begin(recorder, name->id, name->hash, read_unordered_ticks(QUICK_CLOCK));
    return recorder;
}

void record_span_begin(const char *name) {
    struct recorder *recorder = begin_quickly(name);
    if (likely(recorder))
        recorder_give_back(recorder);
    else
        begin_slowly(name);
}

size_t record_scope_begin(const char *name) {
    struct recorder *recorder = begin_quickly(name);
    if (unlikely(!recorder))
        return begin_slowly(name);
    size_t depth = known_depth(recorder);
    recorder_give_back(recorder);
    return depth;
}

ALWAYS_INLINE void end_quickly(struct recorder *recorder) {
    put_span_end(recorder, read_unordered_ticks(QUICK_CLOCK));
    recorder_give_back(recorder);
}

static NOINLINE void end_scope_slowly(size_t depth) {
    struct recorder *recorder = recorder_take_in_span(HOOK_FRAME);
    if (!recorder)
        return;
    if (unlikely(depth != known_depth(recorder)) && depth && !recorder->borrowed)
        stream_record_numbers(&recorder->stream, RECORD_OUT_OF_ORDER, NULL, 0);
    end_span(recorder);
    recorder_give_back(recorder);
}

void record_scope_end(size_t depth) {
    struct recorder *recorder = take_for_quick_edge();
    if (likely(recorder && depth == known_depth(recorder)))
        return end_quickly(recorder);
    if (recorder)
        recorder_put_back(recorder);
    end_scope_slowly(depth);
}

static NOINLINE void end_slowly(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    end_span(recorder);
    recorder_give_back(recorder);
}

void record_span_end(void) {
    struct recorder *recorder = take_for_quick_edge();
    if (likely(recorder))
        end_quickly(recorder);
    else
        end_slowly();
}

void write_text(struct recorder *recorder, enum record_kind kind, const char *text) {
    uint8_t *end = put_name(stream_record_start(&recorder->stream), text);
    stream_record_at(&recorder->stream, kind, end, read_ordered_ticks(&process.clock));
}

static void record_text(enum record_kind kind, const char *text) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    write_text(recorder, kind, text);
    recorder_give_back(recorder);
}

void record_label(const char *text) {
    record_text(RECORD_LABEL, text);
}

void record_mark(const char *name) {
    record_text(RECORD_MARK, name);
}

void record_count(const char *name, int64_t delta) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    struct writer *writer = &recorder->stream.writer;
    uint32_t id = name_find(&recorder->names, &recorder->stream, name)->id;
    writer_put(writer, COLUMN_SITES, id);
    writer_put(writer, COLUMN_SIZES, zigzag(delta));
    stream_commit_heap_event(&recorder->stream, OP_COUNT, stream_heap_stamp(&recorder->stream));
    recorder_give_back(recorder);
}

uint64_t record_handle(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return ROOT_HANDLE;
    uint64_t handle = span_path_handle(&recorder->path);
    if (handle != ROOT_HANDLE) {
        static _Atomic uint64_t announced_in_process;
        announce_once(&announced_in_process, NOTICE_NEEDS_HISTORY);
        STREAM_RECORD(&recorder->stream, RECORD_HANDLE, handle);
    }
    recorder_give_back(recorder);
    return handle;
}

void record_enter(uint64_t handle) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    before_edge(recorder);
    span_path_enter(&recorder->path, handle);
    STREAM_RECORD(&recorder->stream, RECORD_ENTER, handle);
    after_edge(recorder);
    recorder_give_back(recorder);
}

void record_exit(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    before_edge(recorder);
    stream_record_numbers(&recorder->stream, RECORD_EXIT, NULL, 0);
    span_path_exit(&recorder->path);
    after_edge(recorder);
    recorder_give_back(recorder);
}

void record_pause(void) {
    process.pause_depth++;
    gate_announce_change();
}

void record_resume(void) {
    int depth = process.pause_depth;
    while (depth > 0 && !atomic_compare_exchange_weak(&process.pause_depth, &depth, depth - 1)) {
    }
    gate_announce_change();
}

void record_pause_thread(void) {
    this_thread.pause_depth++;
    if (this_thread.recorder)
        this_thread.recorder->hides_allocations = true;
}

void record_resume_thread(void) {
    this_thread.pause_depth -= this_thread.pause_depth > 0;
    if (this_thread.recorder)
        this_thread.recorder->hides_allocations = thread_hides_allocations();
}
