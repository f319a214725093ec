// The inside of record_allocation and record_free. The busiest hooks inline it, which saves them a
// second frame. Takes no lock.
#ifndef COLLECTOR_HEAP_WRITING_H
#define COLLECTOR_HEAP_WRITING_H

#include "collector/recorder.h"

ALWAYS_INLINE void put_pool(struct writer *writer, unsigned op, uint32_t pool) {
    if (op & OP_POOL)
        writer_put(writer, COLUMN_SITES, pool);
}

void write_hidden(struct stream *stream, unsigned op, uint32_t pool, const void *block,
                  size_t size);

ALWAYS_INLINE void write_allocation(struct recorder *recorder, unsigned op, uint32_t pool,
                                    const void *block, size_t size, const uintptr_t *hook_frame,
                                    const struct heap_stamp *earlier) {
    struct stream *stream = &recorder->stream;
    if (unlikely(recorder->hides_allocations)) {
        write_hidden(stream, op, pool, block, size);
        return;
    }
    // In the sole stream, the time of a realloc's free serves its allocation too.
    struct heap_stamp stamp = earlier && is_sole_stream(&stream->claim)
                                  ? (struct heap_stamp){earlier->ticks, true}
                                  : stream_heap_stamp(stream);
    uint32_t stack = capture_stack(&recorder->capture, stream, hook_frame);
    put_pool(&stream->writer, op, pool);
    writer_put(&stream->writer, COLUMN_SITES, stack);
    writer_put(&stream->writer, COLUMN_SIZES, size);
    writer_put_address(&stream->writer, (uintptr_t)block, SIDE_ALLOCATED);
    stream_commit_heap_event(stream, op, stamp);
}

ALWAYS_INLINE void write_free(struct stream *stream, unsigned op, uint32_t pool, const void *block,
                              uint32_t caller_frame, struct heap_stamp stamp) {
    put_pool(&stream->writer, op, pool);
    writer_put(&stream->writer, COLUMN_SITES, caller_frame);
    writer_put_address(&stream->writer, (uintptr_t)block, SIDE_FREED);
    stream_commit_heap_event(stream, op, stamp);
}

ALWAYS_INLINE void write_heap_allocation(const void *block, size_t size,
                                         const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    write_allocation(recorder, OP_ALLOC, 0, block, size, hook_frame, NULL);
    recorder_give_back(recorder);
}

ALWAYS_INLINE void write_heap_free(const void *block, uintptr_t caller,
                                   const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    struct stream *stream = &recorder->stream;
    struct heap_stamp stamp = stream_heap_stamp(stream);
    write_free(stream, OP_FREE, 0, block, capture_caller(&recorder->capture, stream, caller),
               stamp);
    recorder_give_back(recorder);
}

#endif
