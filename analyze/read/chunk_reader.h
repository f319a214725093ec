// Hands out the events of one stream's chunks, a batch at a time. A chunk is in memory only from
// its opening to its last batch, unless it is one of the few that are decoded ahead.
#ifndef ANALYZE_READ_CHUNK_READER_H
#define ANALYZE_READ_CHUNK_READER_H

#include "analyze/read/decode_ahead.h"

// What the readers of all streams share.
struct chunk_source {
    const struct trace *trace;
    struct decode_ahead *ahead;
    uint64_t open_bytes; // decompressed, of all open chunks
};

// It starts as all zero, and then gets its chunks from reader_seek.
struct chunk_reader {
    const struct trace_chunk *next_chunk, *chunks_end;
    const struct event *next_event, *events_end; // the batch; NULL between chunks
    uint32_t thread, tid;                        // at the start of the open chunk

    uint64_t sequence;        // of the chunk that was opened last,
    uint64_t passed_count;    // and how many of its events are before the batch's end
    struct open_chunk *chunk; // or else these:
    struct decode_job *job, *next_job;
    const struct decoded_chunk *decoded;
};

// Gives it all chunks of its stream. After a release it goes on with the event that was next.
// False if there is none.
bool reader_seek(struct chunk_reader *reader, const struct trace_chunk *first,
                 const struct trace_chunk *end);

static inline bool reader_is_inside_next_chunk(const struct chunk_reader *reader) {
    return reader->passed_count && reader->next_chunk->sequence == reader->sequence;
}

// Each makes the next batch ready, or closes the chunk if it has no more. False if it was damaged.
bool reader_open_chunk(struct chunk_reader *reader, struct chunk_source *source);
bool reader_next_batch(struct chunk_reader *reader, struct chunk_source *source);
void reader_release(struct chunk_reader *reader, struct chunk_source *source);

#endif
