// Unpacks and decodes large chunks on a second thread, while the replay plays the ones before them.
// That is about half of a replay's work. All calls come from one thread.
#ifndef ANALYZE_READ_DECODE_AHEAD_H
#define ANALYZE_READ_DECODE_AHEAD_H

#include "analyze/read/chunk_decoder.h"

struct decoded_chunk {
    struct event *events;
    size_t event_count;
    uint32_t thread;
    uint32_t tid;
    bool failed; // after those events
};

// No thread starts until a chunk is worth it, and none without a spare core.
struct decode_ahead *decode_ahead_create(const struct trace *trace, bool has_spare_core);
// Every job must have been released.
void decode_ahead_destroy(struct decode_ahead *ahead);

// NULL if the chunk is not worth it or too many jobs are out: then decode it yourself.
struct decode_job *decode_ahead_submit(struct decode_ahead *ahead, const struct trace_chunk *chunk);
// The result holds until the job is released.
const struct decoded_chunk *decode_ahead_wait(struct decode_ahead *ahead, struct decode_job *job);
// `job` may be NULL.
void decode_ahead_release(struct decode_ahead *ahead, struct decode_job *job);

#endif
