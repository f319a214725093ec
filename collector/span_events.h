// Records spans and what hangs on them. Keeps errno; takes no lock.
#ifndef COLLECTOR_SPAN_EVENTS_H
#define COLLECTOR_SPAN_EVENTS_H

#include "collector/recorder.h"

void record_span_begin(const char *name);
void record_span_end(void);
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
