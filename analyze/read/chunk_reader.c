#include "analyze/read/chunk_reader.h"

struct open_chunk {
    uint8_t *plain;
    struct chunk_decoder decoder;
    struct event batch[BATCH_EVENTS];
};

static void close_chunk(struct chunk_reader *reader, struct chunk_source *source) {
    if (reader->chunk || reader->job)
        source->open_bytes -= reader->next_chunk[-1].plain_bytes;
    if (reader->chunk)
        free(reader->chunk->plain);
    free(reader->chunk);
    decode_ahead_release(source->ahead, reader->job);
    reader->chunk = NULL;
    reader->job = NULL;
    reader->next_event = reader->events_end = NULL;
}

// They are in the other core's cache.
static void prefetch_bytes(const void *start, size_t size_bytes) {
    enum { LINE_BYTES = 64 };
    __asm__ volatile(""); // or GCC drops the call, as it sees no effect in a prefetch
    for (size_t at = 0; at < size_bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)start + at);
}

bool reader_next_batch(struct chunk_reader *reader, struct chunk_source *source) {
    size_t count = 0;
    bool failed = false;
    if (reader->chunk) {
        reader->next_event = reader->chunk->batch;
        count = chunk_decode(&reader->chunk->decoder, reader->chunk->batch);
        failed = reader->chunk->decoder.failed;
    } else {
        reader->next_event = reader->events_end;
        count =
            reader->decoded->event_count - (size_t)(reader->next_event - reader->decoded->events);
        count = count < BATCH_EVENTS ? count : BATCH_EVENTS;
        failed = count == 0 && reader->decoded->failed;
        prefetch_bytes(reader->next_event + count, BATCH_EVENTS * sizeof(struct event));
    }
    reader->events_end = reader->next_event + count;
    reader->passed_count += count;
    if (count == 0) {
        reader->passed_count = reader->next_chunk[-1].event_count;
        close_chunk(reader, source);
    }
    return !failed;
}

bool reader_seek(struct chunk_reader *reader, const struct trace_chunk *first,
                 const struct trace_chunk *end) {
    while (first < end && (first->sequence < reader->sequence ||
                           (first->sequence == reader->sequence && reader->passed_count &&
                            first->event_count <= reader->passed_count)))
        first++;
    reader->next_chunk = first;
    reader->chunks_end = end;
    return first < end;
}

static bool skip_events(struct chunk_reader *reader, struct chunk_source *source, uint64_t count) {
    bool is_sound = true;
    reader->passed_count = 0;
    do
        is_sound = reader_next_batch(reader, source);
    while (reader->next_event && reader->passed_count <= count);
    if (reader->next_event)
        reader->next_event = reader->events_end - (reader->passed_count - count);
    return is_sound;
}

bool reader_open_chunk(struct chunk_reader *reader, struct chunk_source *source) {
    uint64_t played_count = reader_is_inside_next_chunk(reader) ? reader->passed_count : 0;
    const struct trace_chunk *chunk = reader->next_chunk++;
    reader->sequence = chunk->sequence;
    reader->passed_count = chunk->event_count; // if it cannot be read
    reader->job = reader->next_job;
    reader->next_job = reader->next_chunk < reader->chunks_end
                           ? decode_ahead_submit(source->ahead, reader->next_chunk)
                           : NULL;
    if (reader->job) {
        reader->decoded = decode_ahead_wait(source->ahead, reader->job);
        reader->events_end = reader->decoded->events;
        reader->thread = reader->decoded->thread;
        reader->tid = reader->decoded->tid;
    } else {
        uint8_t *plain = trace_chunk_unpack(source->trace, chunk);
        if (!plain)
            return false;
        reader->chunk = xreallocarray(NULL, 1, sizeof *reader->chunk);
        reader->chunk->plain = plain;
        chunk_decoder_start(&reader->chunk->decoder, source->trace, chunk, plain);
        reader->thread = reader->chunk->decoder.thread;
        reader->tid = reader->chunk->decoder.tid;
    }
    source->open_bytes += chunk->plain_bytes;
    return skip_events(reader, source, played_count);
}

void reader_release(struct chunk_reader *reader, struct chunk_source *source) {
    if (reader->next_event)
        reader->passed_count -= (uint64_t)(reader->events_end - reader->next_event);
    close_chunk(reader, source);
    decode_ahead_release(source->ahead, reader->next_job);
    reader->next_job = NULL;
}
