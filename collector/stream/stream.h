// A stream of events: a chunk that one thread at a time fills, and that goes to the trace when it
// is full. Takes no lock. Only a flush makes system calls.
#ifndef COLLECTOR_STREAM_STREAM_H
#define COLLECTOR_STREAM_STREAM_H

#include "collector/state/process_state.h"
#include "collector/stream/sole_stream.h"
#include "collector/stream/writer.h"

struct stream {
    // At this many events the hook leaves by the slow door. Other threads may set it to 0.
    _Atomic uint32_t checkpoint;
    struct sole_claim claim;
    // Its chunk could not be written, and stays for a reader of the pending file. Recording has
    // stopped; of the hook in progress, records are dropped and a few events still fit.
    bool is_stuck;
    bool has_long_chunks; // it may fill its whole buffer
    bool is_kept_short;   // it has asked for that in vain
    _Atomic bool flushing;
    uint32_t thread;
    uint32_t tid;
    struct writer writer;
    uint64_t flushed_events;
};

// A pause this long between two events is a reason to reach the checkpoint early.
enum { LONG_PAUSE_TICKS = 1 << 20 };

// False when there is no memory. Call it aside.
bool stream_open(struct stream *stream);
// Flushes, and unmaps the chunk. False if the process is ending, and may be reading it. Call it
// aside.
bool stream_close(struct stream *stream);
// The events that follow are this thread's.
void stream_serve(struct stream *stream, uint32_t thread, uint32_t tid);
// How many more events the chunk takes. 0 means that it is time to flush.
uint32_t stream_room(struct stream *stream);
void stream_flush(struct stream *stream);
// Flushes, and goes on from the time of its last event as a new stream, in which no id is defined.
// Returns the old one's number plus 1, or 0 if that had no event and is kept. Call it aside.
uint32_t stream_restart(struct stream *stream);
// From then until now, the thread has worked for the tracer.
void stream_record_tracer_time(struct stream *stream, uint64_t start_ticks);

// Room for a payload of MAX_RECORD_BYTES. This may flush.
uint8_t *stream_record_start(struct stream *stream);
// A definition needs no time; anything that happens to the program does.
void stream_define(struct stream *stream, enum record_kind kind, const uint8_t *end);
void stream_record_at(struct stream *stream, enum record_kind kind, const uint8_t *end,
                      uint64_t ticks);
void stream_record_numbers(struct stream *stream, enum record_kind kind, const uint64_t *numbers,
                           size_t count);
#define STREAM_RECORD(stream, kind, ...)                                                           \
    stream_record_numbers(stream, kind, (const uint64_t[]){__VA_ARGS__},                           \
                          sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

// The calling thread is the one that ends the process.
void stream_claim_exit(void);
void stream_after_fork(void);

ALWAYS_INLINE void stream_request_checkpoint(struct stream *stream) {
    atomic_store_explicit(&stream->checkpoint, 0, memory_order_relaxed);
}

ALWAYS_INLINE void stream_commit_timed(struct stream *stream, unsigned op, uint64_t ticks) {
    sole_stream_revoke_others(&stream->claim);
    if (unlikely(ticks - stream->writer.ticks >= LONG_PAUSE_TICKS))
        stream_request_checkpoint(stream);
    writer_put_time(&stream->writer, ticks);
    writer_commit(&stream->writer, op | OP_TIMED);
}

struct heap_stamp {
    uint64_t ticks;
    bool is_untimed;
};

ALWAYS_INLINE struct heap_stamp stream_stamp_by(struct stream *stream,
                                                const struct clock_source *clock) {
    if (likely(is_sole_stream(&stream->claim)))
        return (struct heap_stamp){read_unordered_ticks(clock), true};
    struct heap_stamp stamp = {read_ordered_ticks(clock), false};
    sole_stream_revoke_others(&stream->claim);
    return stamp;
}

ALWAYS_INLINE struct heap_stamp stream_heap_stamp(struct stream *stream) {
    return stream_stamp_by(stream, &process.clock);
}

// Returns the bits that the event's op must have.
ALWAYS_INLINE unsigned stream_put_stamp(struct stream *stream, struct heap_stamp stamp,
                                        const struct clock_source *clock) {
    int64_t elapsed = (int64_t)(stamp.ticks - stream->writer.ticks);
    if (stamp.is_untimed && likely(elapsed < STEP_MIN_TICKS))
        return 0;
    if (unlikely(elapsed >= LONG_PAUSE_TICKS))
        stream_request_checkpoint(stream);
    if (stamp.is_untimed) {
        writer_put_step(&stream->writer, stamp.ticks);
        return 0;
    }
    if (unlikely(clock->kind != TRACE_CLOCK_CYCLES)) {
        writer_put_time(&stream->writer, stamp.ticks);
        return OP_TIMED;
    }
    // A grain is shorter than a hook, so at most one free and one allocation of an address tie, and
    // which came first follows from whether it was live.
    writer_put_rounded_time(&stream->writer, stamp.ticks);
    return OP_TIMED | OP_ROUNDED;
}

ALWAYS_INLINE void stream_commit_heap_event(struct stream *stream, unsigned op,
                                            struct heap_stamp stamp) {
    writer_commit(&stream->writer, op | stream_put_stamp(stream, stamp, &process.clock));
}

// The same with a stamp of this moment, for a process that has QUICK_CLOCK.
ALWAYS_INLINE void stream_commit_quickly(struct stream *stream, unsigned op) {
    writer_commit(&stream->writer,
                  op | stream_put_stamp(stream, stream_stamp_by(stream, QUICK_CLOCK), QUICK_CLOCK));
}

#endif
