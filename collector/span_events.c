#include "collector/span_events.h"

// Every edge of a span stands between these two.
ALWAYS_INLINE void before_edge(struct recorder *recorder) {
    if (unlikely(process.settings.metrics) && !recorder->borrowed)
        metrics_suspend(&recorder->metrics, &recorder->stream);
}

ALWAYS_INLINE void after_edge(struct recorder *recorder) {
    if (unlikely(process.settings.metrics) && !recorder->borrowed)
        metrics_resume(&recorder->metrics);
}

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

void record_span_begin(const char *name) {
    struct recorder *recorder = recorder_take_in_span(HOOK_FRAME);
    if (!recorder)
        return;
    begin_span(recorder, name_find(&recorder->names, &recorder->stream, name));
    recorder_give_back(recorder);
}

void record_span_end(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    end_span(recorder);
    recorder_give_back(recorder);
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
    if (handle != ROOT_HANDLE)
        STREAM_RECORD(&recorder->stream, RECORD_HANDLE, handle);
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
