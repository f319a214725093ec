// Plays one stream: unpacks a chunk when its time comes, decodes it a batch at a time, and hands
// each event to its handler.
#include "analyze/replay/state.h"

#include "collector/format/varint.h"

// A table with fewer blocks than this is in the cache already.
enum { PREFETCHED_TABLE_BLOCKS = 16384 };

// Without a bound, many streams that all disagree at one time would take quadratic time.
enum { MAX_YIELDS = 8 };

static void close_chunk(struct replay *replay, struct stream *stream) {
    if (!stream->chunk)
        return;
    replay->open_chunk_bytes -= stream->chunk->plain_bytes;
    free(stream->chunk->plain);
    free(stream->chunk);
    stream->chunk = NULL;
    stream->next_event = stream->events_end = NULL;
}

// The lost events may have ended the open spans, and work must not go to a span that is over.
static void note_lost_events(struct replay *replay, struct stream *stream) {
    if (stream->thread)
        replay->result.faults.unfinished_spans += abandon_spans(replay, stream->thread);
}

static void note_damaged_chunk(struct replay *replay, struct stream *stream) {
    replay->result.faults.damaged_chunks++;
    note_lost_events(replay, stream);
}

static void prefetch_blocks(const struct replay *replay, const struct stream *stream) {
    const struct block_table *heap = &stream->process->heap;
    if (heap->count < PREFETCHED_TABLE_BLOCKS)
        return;
    for (const struct event *event = stream->next_event; event < stream->events_end; event++)
        if (event->op <= OP_HIDDEN_ALLOC)
            __builtin_prefetch(block_bucket(heap, event->address));
    for (const struct event *event = stream->next_event; event < stream->events_end; event++)
        if (event->op <= OP_HIDDEN_ALLOC)
            __builtin_prefetch(&replay->store.blocks.items[*block_bucket(heap, event->address)]);
}

// Closes the chunk if it has no more events.
static void decode_batch(struct replay *replay, struct stream *stream) {
    struct open_chunk *chunk = stream->chunk;
    size_t count = chunk_decode(&chunk->decoder, chunk->batch);
    if (chunk->decoder.failed)
        note_damaged_chunk(replay, stream);
    stream->next_event = chunk->batch;
    stream->events_end = chunk->batch + count;
    if (count == 0)
        close_chunk(replay, stream);
    else
        prefetch_blocks(replay, stream);
}

static void open_next_chunk(struct replay *replay, struct stream *stream) {
    const struct trace_chunk *source = stream->next_chunk++;
    if (source->follows_gap)
        note_lost_events(replay, stream);
    uint8_t *plain = trace_chunk_unpack(replay->trace, source);
    if (!plain)
        return note_damaged_chunk(replay, stream);
    struct open_chunk *chunk = stream->chunk = xreallocarray(NULL, 1, sizeof *chunk);
    chunk->plain = plain;
    chunk->plain_bytes = source->plain_bytes;
    replay->open_chunk_bytes += source->plain_bytes;
    chunk_decoder_start(&chunk->decoder, replay->trace, source, plain);
    decode_batch(replay, stream);
    if (stream->chunk &&
        !(chunk->batch[0].op == OP_RECORD && chunk->batch[0].site == RECORD_THREAD))
        switch_thread(replay, stream, chunk->decoder.thread, chunk->decoder.tid);
}

static uint32_t translate_name(struct replay *replay, const struct stream *stream, uint32_t id) {
    uint32_t name = translate_id(replay, stream, &stream->names, id, UNKNOWN_NAME);
    return name & ID_MARKS ? unmark_name(replay, stream->thread, name) : name;
}

static inline void play_event(struct replay *replay, struct stream *stream,
                              const struct event *event) {
    uint32_t kind = event->op & OP_KIND_MASK;
    if (kind <= OP_HIDDEN_ALLOC)
        play_block_event(replay, stream, event);
    else if (kind == OP_SPAN_BEGIN)
        begin_span(replay, stream->thread, translate_name(replay, stream, event->site));
    else if (kind == OP_SPAN_END)
        end_span(replay, stream->thread);
    else if (kind == OP_COUNT)
        add_to_counter(replay, stream->thread,
                       translate_name(replay, stream, event->site) & ~(uint32_t)ID_IS_DROPPED,
                       unzigzag(event->value));
    else
        play_record(replay, stream, event);
}

// When another stream has an event at the same time, a free of an unknown address or an allocation
// of a live one probably belongs after it.
static bool should_yield(const struct replay *replay, struct stream *stream,
                         const struct event *event) {
    if (event->op > OP_HIDDEN_ALLOC)
        return false;
    bool is_free = event->op == OP_FREE || event->op == OP_REALLOC_FREE;
    bool is_live = block_find(&stream->process->heap, &replay->store, event->address) != NULL;
    bool others_are_stuck =
        stream->yield_count > 0 && stream->yielded_at_event == replay->result.now.event;
    if (is_free == is_live || others_are_stuck || stream->yield_count == MAX_YIELDS) {
        stream->yield_count = 0;
        return false;
    }
    stream->yielded_at_event = replay->result.now.event;
    stream->yield_count++;
    return true;
}

// True if it played all of the batch.
static bool play_batch(struct replay *replay, struct stream *stream, uint64_t limit_ns) {
    struct moment *now = &replay->result.now;
    const struct event *event = stream->next_event, *end = stream->events_end;
    if ((uint64_t)(end - event) > replay->pause_at_event - now->event)
        end = event + (replay->pause_at_event - now->event);
    while (event < end) {
        if (event->op <= OP_HIDDEN_ALLOC && event->time_ns < limit_ns) {
            event = play_heap_run(replay, stream, event, end, limit_ns);
            continue;
        }
        if (__builtin_expect(event->time_ns >= limit_ns, 0) &&
            (event->time_ns > limit_ns || should_yield(replay, stream, event)))
            break;
        advance_to(replay, event);
        play_event(replay, stream, event++);
    }
    if (event > stream->next_event)
        stream->process->last_event_ns = later_of(stream->process->last_event_ns, now->time_ns);
    stream->next_event = event;
    return event == stream->events_end;
}

bool stream_play(struct replay *replay, struct stream *stream, uint64_t limit_ns) {
    if (!stream->chunk)
        open_next_chunk(replay, stream);
    while (stream->chunk && play_batch(replay, stream, limit_ns))
        decode_batch(replay, stream);
    return stream->chunk || stream->next_chunk < stream->chunks_end;
}

uint64_t stream_next_ns(const struct replay *replay, const struct stream *stream) {
    return stream->chunk ? stream->next_event->time_ns
                         : trace_time_ns(replay->trace, stream->next_chunk->base_ticks);
}

void stream_release(struct replay *replay, struct stream *stream) {
    close_chunk(replay, stream);
    struct id_translation *all[] = {&stream->modules, &stream->frames, &stream->stacks,
                                    &stream->names};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        ARRAY_RELEASE(&all[i]->dense);
        id_map_release(&all[i]->after_hole);
    }
}
