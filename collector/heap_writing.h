// The inside of record_allocation and record_free, and quicker ways for the busiest hooks to
// inline. Takes no lock.
#ifndef COLLECTOR_HEAP_WRITING_H
#define COLLECTOR_HEAP_WRITING_H

#include "collector/recorder.h"

ALWAYS_INLINE void put_pool(struct writer *writer, unsigned op, uint32_t pool) {
    if (op & OP_POOL)
        writer_put(writer, COLUMN_SITES, pool);
}

ALWAYS_INLINE void put_allocation(struct writer *restrict writer, const void *block, size_t size,
                                  uint32_t stack) {
    writer_put(writer, COLUMN_SITES, stack);
    writer_put(writer, COLUMN_SIZES, size);
    writer_put_address(writer, (uintptr_t)block, SIDE_ALLOCATED);
}

ALWAYS_INLINE void put_free(struct writer *restrict writer, const void *block,
                            uint32_t caller_frame) {
    writer_put(writer, COLUMN_SITES, caller_frame);
    writer_put_address(writer, (uintptr_t)block, SIDE_FREED);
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
    put_allocation(&stream->writer, block, size, stack);
    stream_commit_heap_event(stream, op, stamp);
}

ALWAYS_INLINE void write_free(struct stream *stream, unsigned op, uint32_t pool, const void *block,
                              uint32_t caller_frame, struct heap_stamp stamp) {
    put_pool(&stream->writer, op, pool);
    put_free(&stream->writer, block, caller_frame);
    stream_commit_heap_event(stream, op, stamp);
}

// False, with nothing written, if record_allocation is needed.
ALWAYS_INLINE bool write_allocation_quickly(const void *block, size_t size,
                                            const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_quickly();
    if (unlikely(!recorder))
        return false;
    if (unlikely(recorder->hides_allocations))
        return recorder_put_back(recorder);
    struct stream *stream = &recorder->stream;
    put_allocation(&stream->writer, block, size,
                   capture_stack(&recorder->capture, stream, hook_frame));
    stream_commit_quickly(stream, OP_ALLOC);
    recorder_give_back(recorder);
    return true;
}

// Calls nothing, so the caller gives the recorder back. NULL, with nothing written, if record_free
// is needed.
ALWAYS_INLINE struct recorder *write_free_quickly(const void *block, uintptr_t caller) {
    struct recorder *recorder = recorder_take_quickly();
    if (unlikely(!recorder))
        return NULL;
    const struct frame *frame = frame_locate(&recorder->capture.frames, caller - 1);
    if (unlikely(frame->address != caller - 1))
        return recorder_put_back(recorder);
    put_free(&recorder->stream.writer, block, frame->id);
    stream_commit_quickly(&recorder->stream, OP_FREE);
    return recorder;
}

#endif
