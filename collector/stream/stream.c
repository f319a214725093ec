#include "collector/stream/stream.h"

#include "collector/file/chunk_packer.h"
#include "collector/file/pending_file.h"
#include "collector/file/restatement.h"
#include "collector/file/trace_file.h"
#include "collector/system/aside.h"
#include "collector/system/pages.h"
#include "collector/system/spare_memory.h"

enum { SHORT_CHUNK_EVENTS = 3072 };
enum { EXIT_GRACE_US = 50000, EXIT_GRACE_ROUNDS = 40 };

static _Atomic uint32_t stream_count, buffer_count;
static __thread bool may_flush_during_exit;
static uint8_t unread_record[MAX_RECORD_BYTES] LARGE; // where stuck streams write

static void start_as_new_stream(struct stream *stream) {
    stream->flushed_events = 0;
    writer_start_chunk(&stream->writer, stream_count++, 0, stream->thread, stream->tid);
    stream->writer.chunk->process = process.key;
}

bool stream_open(struct stream *stream) {
    stream->writer.chunk = pending_file_take_slot();
    if (!stream->writer.chunk)
        return false;
    buffer_count++;
    stream->writer.ticks = read_ordered_ticks(&process.clock);
    start_as_new_stream(stream);
    return true;
}

void stream_serve(struct stream *stream, uint32_t thread, uint32_t tid) {
    if (stream->thread == thread)
        return;
    // A flush in between would give the new thread's name to the old one's time, or the reverse.
    stream_record_start(stream);
    stream->thread = thread;
    stream->tid = tid;
    if (writer_event_count(&stream->writer) > 0) {
        STREAM_RECORD(stream, RECORD_THREAD, thread, tid);
        return;
    }
    struct slot_chunk *chunk = stream->writer.chunk;
    stream->writer.ticks = read_ordered_ticks(&process.clock);
    writer_start_chunk(&stream->writer, chunk->stream, chunk->sequence, thread, tid);
}

uint32_t stream_room(struct stream *stream) {
    uint32_t room = writer_room(&stream->writer), count = writer_event_count(&stream->writer);
    if (!stream->has_long_chunks && count >= SHORT_CHUNK_EVENTS) {
        stream->has_long_chunks = spare_memory_take(SLOT_BYTES);
        stream->is_kept_short = !stream->has_long_chunks;
    }
    uint32_t short_room = count < SHORT_CHUNK_EVENTS ? SHORT_CHUNK_EVENTS - count : 0;
    return stream->has_long_chunks || room < short_room ? room : short_room;
}

void stream_claim_exit(void) {
    may_flush_during_exit = true;
}

void stream_after_fork(void) {
    stream_count = buffer_count = 0;
}

// The end of the process would tear another thread's write. So that thread stands back, and
// normally dies here; if some late exit handler keeps the process alive, it goes on.
static void begin_flush(struct stream *stream) {
    // Pairs with the exiting thread, which sets the phase and then waits for this flag.
    stream->flushing = true;
    if (process.exit_phase == NOT_EXITING || may_flush_during_exit)
        return;
    stream->flushing = false;
    for (int i = 0; i < EXIT_GRACE_ROUNDS && process.exit_phase == EXIT_FLUSHING; i++)
        sleep_us(EXIT_GRACE_US);
    sleep_us(EXIT_GRACE_US);
    may_flush_during_exit = true;
    stream->flushing = true;
}

// Stops while the chunks of all threads still fit, so that the trace ends at one moment.
static void stop_near_size_limit(void) {
    uint64_t limit_bytes = process.settings.max_size_bytes;
    uint64_t margin_bytes = (uint64_t)buffer_count * SLOT_BYTES / 2;
    margin_bytes = margin_bytes < limit_bytes / 2 ? margin_bytes : limit_bytes / 2;
    if (limit_bytes && trace_file_size_bytes() + margin_bytes > limit_bytes &&
        process.exit_phase == NOT_EXITING)
        trace_file_stop(LOSS_SIZE_LIMIT, 0);
}

static void append_and_empty(struct stream *stream) {
    struct slot_chunk *chunk = stream->writer.chunk;
    if (writer_event_count(&stream->writer) == 0 || stream->is_stuck)
        return;
    begin_flush(stream);
    stream->flushed_events += writer_event_count(&stream->writer);
    enum chunk_length length = stream->is_kept_short ? CHUNK_KEPT_SHORT : CHUNK_ANY_LENGTH;
    // The chunk is another process's if a signal handler forked in the middle of this hook.
    if (chunk->process == process.key && chunk_append(chunk, length))
        writer_start_chunk(&stream->writer, chunk->stream, chunk->sequence + 1, stream->thread,
                           stream->tid);
    else
        stream->is_stuck = true;
    stream->flushing = false;
    stream_request_checkpoint(stream);
    if (process.exit_phase == EXIT_FLUSHED)
        trace_file_seal();
    stop_near_size_limit();
}

void stream_record_tracer_time(struct stream *stream, uint64_t start_ticks) {
    stream_record_at(stream, RECORD_FLUSH_BEGIN, stream_record_start(stream), start_ticks);
    stream_record_numbers(stream, RECORD_FLUSH_END, NULL, 0);
}

struct flush {
    struct stream *stream;
    uint64_t start_ticks;
};

static void flush_aside(void *context) {
    const struct flush *flush = context;
    struct stream *stream = flush->stream;
    append_and_empty(stream);
    if (process.exit_phase == NOT_EXITING)
        stream_record_tracer_time(stream, flush->start_ticks);
}

void stream_flush(struct stream *stream) {
    if (!stream->is_stuck)
        run_aside(flush_aside, &(struct flush){stream, read_quick_ticks()});
}

uint32_t stream_restart(struct stream *stream) {
    append_and_empty(stream);
    const struct slot_chunk *chunk = stream->writer.chunk;
    if (stream->is_stuck || chunk->process != process.key || !stream->flushed_events)
        return 0;
    uint32_t earlier = chunk->stream + 1;
    start_as_new_stream(stream);
    return earlier;
}

bool stream_close(struct stream *stream) {
    // As in begin_flush.
    stream->flushing = true;
    bool closes = process.exit_phase == NOT_EXITING;
    if (closes) {
        // If this fails the events stay in the pending file, where a reader finds them.
        chunk_append(stream->writer.chunk, CHUNK_ANY_LENGTH);
        pages_unmap(stream->writer.chunk, SLOT_BYTES);
        stream->writer.chunk = NULL;
    }
    stream->flushing = false;
    return closes;
}

uint8_t *stream_record_start(struct stream *stream) {
    if (unlikely(!writer_fits_record(&stream->writer)))
        stream_flush(stream);
    return unlikely(stream->is_stuck) ? unread_record : writer_record_start(&stream->writer);
}

static void put_record(struct stream *stream, enum record_kind kind, const uint8_t *end) {
    static _Atomic uint64_t announced_in_process;
    if (kind == RECORD_NAME || kind == RECORD_FUNCTION || kind == RECORD_ENTER)
        announce_once(&announced_in_process, NOTICE_HAS_SPANS);
    writer_put_record(&stream->writer, kind, end);
}

void stream_define(struct stream *stream, enum record_kind kind, const uint8_t *end) {
    if (unlikely(stream->is_stuck))
        return;
    put_record(stream, kind, end);
    writer_commit(&stream->writer, OP_RECORD);
}

void stream_record_at(struct stream *stream, enum record_kind kind, const uint8_t *end,
                      uint64_t ticks) {
    if (unlikely(stream->is_stuck))
        return;
    put_record(stream, kind, end);
    stream_commit_timed(stream, OP_RECORD, ticks);
}

void stream_record_numbers(struct stream *stream, enum record_kind kind, const uint64_t *numbers,
                           size_t count) {
    uint8_t *end = stream_record_start(stream);
    for (size_t i = 0; i < count; i++)
        end = put_varint(end, numbers[i]);
    stream_record_at(stream, kind, end, read_ordered_ticks(&process.clock));
}
