// Plays one stream: opens each chunk when its time comes, and hands each event to its handler.
#include "analyze/replay/state.h"

#include "collector/format/varint.h"

// A table with fewer blocks than this is in the cache already.
enum { PREFETCHED_TABLE_BLOCKS = 2048 };

// Without a bound, many streams that all disagree at one time would take quadratic time.
enum { MAX_YIELDS = 8 };

// The lost events may have ended the open spans, and work must not go to a span that is over.
static void note_lost_events(struct replay *replay, struct stream *stream) {
    if (stream->thread)
        stream->process->result->faults.unfinished_spans += abandon_spans(replay, stream->thread);
}

static void prefetch_blocks(const struct replay *replay, const struct stream *stream) {
    __asm__ volatile(""); // or GCC drops the call, as it sees no effect in a prefetch
    const struct block_table *heap = &stream->process->heap;
    if (heap->count < PREFETCHED_TABLE_BLOCKS)
        return;
    const uint32_t *buckets[BATCH_EVENTS];
    size_t count = 0;
    for (const struct event *event = stream->reader.next_event; event < stream->reader.events_end;
         event++)
        if (event->op <= OP_HIDDEN_ALLOC)
            __builtin_prefetch(buckets[count++] = block_bucket(heap, event->address));
    for (size_t i = 0; i < count; i++)
        block_prefetch(&replay->store, *buckets[i]);
}

static void accept_batch(struct replay *replay, struct stream *stream, bool is_sound) {
    if (!is_sound) {
        replay->result.faults.damaged_chunks += stream->process->role == PROCESS_OWNED;
        note_lost_events(replay, stream);
    } else if (stream->reader.next_event) {
        prefetch_blocks(replay, stream);
    }
}

static void open_next_chunk(struct replay *replay, struct stream *stream) {
    struct chunk_reader *reader = &stream->reader;
    bool goes_on = reader_is_inside_next_chunk(reader) && stream->thread;
    if (reader->next_chunk->follows_gap && !goes_on)
        note_lost_events(replay, stream);
    accept_batch(replay, stream, reader_open_chunk(reader, &replay->chunks));
    const struct event *first = reader->next_event;
    if (first && !goes_on && !(first->op == OP_RECORD && first->site == RECORD_THREAD))
        switch_thread(replay, stream, reader->thread, reader->tid);
}

static uint32_t translate_name(const struct stream *stream, uint32_t id) {
    uint32_t name = translate_id(stream, &stream->names, id, UNKNOWN_NAME);
    return name & ID_MARKS ? unmark_name(stream->thread, name) : name;
}

static void play_task_event(struct replay *replay, struct stream *stream,
                            const struct event *event) {
    stream->last_task = event->task;
    if (event->op == OP_TASK_OPEN)
        open_task(replay, stream->thread, event->task,
                  translate_name(stream, event->site) & ~(uint32_t)ID_IS_DROPPED, event->value);
    else if (event->op == OP_TASK_ENTER)
        enter_task(replay, stream->thread, event->task);
    else if (event->op == OP_TASK_LEAVE)
        leave_task(replay, stream->thread, event->task);
    else
        close_task(replay, stream->thread, event->task);
}

static inline void play_event(struct replay *replay, struct stream *stream,
                              const struct event *event) {
    uint32_t kind = event->op & OP_KIND_MASK;
    if (kind <= OP_HIDDEN_ALLOC)
        play_block_event(replay, stream, event);
    else if (kind == OP_SPAN_BEGIN)
        begin_span(replay, stream->thread, SPAN_BEGUN, translate_name(stream, event->site));
    else if (kind == OP_SPAN_END)
        end_span(replay, stream->thread);
    else if (kind == OP_COUNT)
        add_to_counter(replay, stream->thread,
                       translate_name(stream, event->site) & ~(uint32_t)ID_IS_DROPPED,
                       unzigzag(event->value));
    else if (is_task_op(kind))
        play_task_event(replay, stream, event);
    else
        play_record(replay, stream, event);
}

// A free of an unknown address, an allocation of a live one, or a use of a task that is not open.
static bool seems_early(const struct replay *replay, const struct stream *stream,
                        const struct event *event) {
    if (is_task_op(event->op))
        return task_is_open(stream->process, event->task) == (event->op == OP_TASK_OPEN);
    bool is_free = event->op == OP_FREE || event->op == OP_REALLOC_FREE;
    return is_free != (block_find(&stream->process->heap, &replay->store, event->address) != NULL);
}

// When another stream has an event at the same time, one that seems early belongs after it.
static bool should_yield(const struct replay *replay, struct stream *stream,
                         const struct event *event) {
    if (event->op > OP_HIDDEN_ALLOC && !is_task_op(event->op))
        return false;
    bool others_are_stuck =
        stream->yield_count > 0 && stream->yielded_at_event == replay->result.now.event;
    if (!seems_early(replay, stream, event) || others_are_stuck ||
        stream->yield_count == MAX_YIELDS) {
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
    const struct event *event = stream->reader.next_event, *end = stream->reader.events_end;
    if ((uint64_t)(end - event) > replay->pause_at_event - now->event)
        end = event + (replay->pause_at_event - now->event);
    while (event < end) {
        if (__builtin_expect(event->time_ns < replay->trace->start_ns, 0) &&
            (event = skip_early_blocks(replay, event, end, limit_ns)) == end)
            break;
        if (event->op <= OP_HIDDEN_ALLOC && event->time_ns < limit_ns) {
            event = play_heap_events(replay, stream, event, end, limit_ns);
            continue;
        }
        if (__builtin_expect(event->time_ns >= limit_ns, 0) &&
            (event->time_ns > limit_ns || should_yield(replay, stream, event)))
            break;
        advance_to(replay, event);
        play_event(replay, stream, event++);
    }
    if (event > stream->reader.next_event)
        stream->process->last_event_ns = later_of(stream->process->last_event_ns, now->time_ns);
    stream->reader.next_event = event;
    return event == stream->reader.events_end;
}

bool stream_play(struct replay *replay, struct stream *stream, uint64_t limit_ns) {
    if (!stream->reader.next_event)
        open_next_chunk(replay, stream);
    while (stream->reader.next_event && play_batch(replay, stream, limit_ns))
        accept_batch(replay, stream, reader_next_batch(&stream->reader, &replay->chunks));
    return stream->reader.next_event || stream->reader.next_chunk < stream->reader.chunks_end;
}

uint64_t stream_next_ns(const struct replay *replay, const struct stream *stream) {
    return stream->reader.next_event
               ? stream->reader.next_event->time_ns
               : trace_time_ns(replay->trace, stream->reader.next_chunk->base_ticks);
}

void stream_release(struct replay *replay, struct stream *stream) {
    reader_release(&stream->reader, &replay->chunks);
    if (replay->may_go_on && stream->process->phase != PHASE_ENDED)
        return;
    struct id_translation *all[] = {&stream->modules, &stream->frames, &stream->stacks,
                                    &stream->names};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        ARRAY_RELEASE(&all[i]->dense);
        id_map_release(&all[i]->after_hole);
    }
}
