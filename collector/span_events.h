// Records spans and what hangs on them. Keeps errno; takes no lock.
#ifndef COLLECTOR_SPAN_EVENTS_H
#define COLLECTOR_SPAN_EVENTS_H

#include "collector/recorder.h"

void record_span_begin(const char *name);
void record_span_end(void);
// The same, but the end tells whether it is in order, by the depth that the begin returned.
size_t record_scope_begin(const char *name);
void record_scope_end(size_t depth);
// The same, for a caller that holds the recorder.
void write_span_begin(struct recorder *recorder, const struct name *name);
void write_span_end(struct recorder *recorder);
void write_text(struct recorder *recorder, enum record_kind kind, const char *text);

void record_label(const char *text);
void record_mark(const char *name);
void record_count(const char *name, int64_t delta);

uint64_t record_handle(void);
void record_enter(uint64_t handle);
void record_exit(void);

void record_pause(void);
void record_resume(void);
// For the calling thread alone.
void record_pause_thread(void);
void record_resume_thread(void);

// Every edge of a span stands between these two.
ALWAYS_INLINE void before_edge(struct recorder *recorder) {
    if (unlikely(process.settings.metrics) && !recorder->borrowed)
        metrics_suspend(&recorder->metrics, &recorder->stream);
}

ALWAYS_INLINE void after_edge(struct recorder *recorder) {
    if (unlikely(process.settings.metrics) && !recorder->borrowed)
        metrics_resume(&recorder->metrics);
}

// The edges of a span, without its metrics.
ALWAYS_INLINE void put_span_begin(struct recorder *recorder, uint32_t name_id, uint64_t name_hash,
                                  uint64_t ticks) {
    span_path_begin(&recorder->path, name_hash);
    writer_put(&recorder->stream.writer, COLUMN_SITES, name_id);
    stream_commit_timed(&recorder->stream, OP_SPAN_BEGIN, ticks);
}

ALWAYS_INLINE void put_span_end(struct recorder *recorder, uint64_t ticks) {
    stream_commit_timed(&recorder->stream, OP_SPAN_END, ticks);
    span_path_end(&recorder->path);
}

#endif
