#include "collector/heap_events.h"

#include "collector/heap_writing.h"
#include "collector/system/aside.h"

NOINLINE void write_hidden(struct stream *stream, unsigned op, uint32_t pool, const void *block,
                           size_t size) {
    put_pool(&stream->writer, op, pool);
    writer_put_address(&stream->writer, (uintptr_t)block, SIDE_ALLOCATED);
    stream_commit_heap_event(stream, OP_HIDDEN_ALLOC | (op & OP_POOL), stream_heap_stamp(stream));
    // Without its size, a scan takes all up to the next block for a root. A pause stays cheap.
    if (!process.pause_depth && !(op & OP_POOL))
        STREAM_RECORD(stream, RECORD_HIDDEN_SIZE, (uintptr_t)block, size);
}

void record_allocation(const void *block, size_t size, const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    write_allocation(recorder, OP_ALLOC, 0, block, size, hook_frame, NULL);
    recorder_give_back(recorder);
}

void record_free(const void *block, uintptr_t caller, const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    struct stream *stream = &recorder->stream;
    struct heap_stamp stamp = stream_heap_stamp(stream);
    write_free(stream, OP_FREE, 0, block, capture_caller(&recorder->capture, stream, caller),
               stamp);
    recorder_give_back(recorder);
}

void record_pool_allocation(const char *pool, const void *block, size_t size,
                            const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    uint32_t pool_id = name_find(&recorder->names, &recorder->stream, pool)->id;
    write_allocation(recorder, OP_ALLOC | OP_POOL, pool_id, block, size, hook_frame, NULL);
    recorder_give_back(recorder);
}

void record_pool_free(const char *pool, const void *block, uintptr_t caller) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    struct stream *stream = &recorder->stream;
    uint32_t pool_id = name_find(&recorder->names, stream, pool)->id;
    uint32_t frame = capture_caller(&recorder->capture, stream, caller);
    write_free(stream, OP_FREE | OP_POOL, pool_id, block, frame, stream_heap_stamp(stream));
    recorder_give_back(recorder);
}

void release_begin(struct release *release, uintptr_t caller, const uintptr_t *hook_frame) {
    struct recorder *recorder = release->recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    this_thread.realloc_depth++;
    // First, because defining the frame may flush, which moves the stream's time on.
    struct stream *stream = &recorder->stream;
    release->caller_frame = capture_caller(&recorder->capture, stream, caller);
    stream_record_start(stream);
    release->stamp = stream_heap_stamp(stream);
}

ALWAYS_INLINE void release_end(struct recorder *recorder) {
    recorder_give_back(recorder); // first, since during an exit only that saves the events
    signal_fence();
    this_thread.realloc_depth -= this_thread.realloc_depth > 0; // a fork in a handler has zeroed it
}

void release_end_realloc(const struct release *release, const void *freed, const void *allocated,
                         size_t size, const uintptr_t *hook_frame) {
    struct recorder *recorder = release->recorder;
    if (!recorder)
        return;
    bool both = freed && allocated && !recorder->hides_allocations;
    if (freed)
        write_free(&recorder->stream, both ? OP_REALLOC_FREE : OP_FREE, 0, freed,
                   release->caller_frame, release->stamp);
    if (allocated)
        write_allocation(recorder, both ? OP_REALLOC_ALLOC : OP_ALLOC, 0, allocated, size,
                         hook_frame, &release->stamp);
    release_end(recorder);
}

struct mapping {
    struct recorder *recorder;
    struct address_range range;
    uint64_t flags;
    const uintptr_t *hook_frame;
};

// Aside, since the hooks of mappings have large frames, and little time beside the kernel's.
static void write_mapping(void *context) {
    const struct mapping *mapping = context;
    struct recorder *recorder = mapping->recorder;
    if (recorder->hides_allocations)
        return;
    uint32_t stack = capture_stack(&recorder->capture, &recorder->stream, mapping->hook_frame);
    STREAM_RECORD(&recorder->stream, RECORD_MAP, mapping->range.start, mapping->range.size, stack,
                  mapping->flags);
    stream_request_checkpoint(&recorder->stream); // the resident size may be about to grow
}

void release_end_unmap(const struct release *release, struct address_range unmapped,
                       struct address_range mapped, const uintptr_t *hook_frame) {
    struct recorder *recorder = release->recorder;
    if (!recorder)
        return;
    if (unmapped.size) {
        uint64_t flags = mapped.size && !recorder->hides_allocations ? MAPPING_REMAPPED : 0;
        uint8_t *out = put_varint(stream_record_start(&recorder->stream), unmapped.start);
        out = put_varint(put_varint(out, unmapped.size), release->caller_frame);
        stream_record_at(&recorder->stream, RECORD_UNMAP, put_varint(out, flags),
                         release->stamp.ticks);
        if (mapped.size)
            run_aside(write_mapping, &(struct mapping){recorder, mapped, flags, hook_frame});
    }
    release_end(recorder);
}

void record_mapping(struct address_range mapped, const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take_in_span(hook_frame);
    if (!recorder)
        return;
    run_aside(write_mapping, &(struct mapping){recorder, mapped, 0, hook_frame});
    recorder_give_back(recorder);
}
