// A trace that starts late. Its first events only tell which spans are open at the start.
#include "analyze/replay/state.h"

uint32_t earlier_name(struct replay *replay) {
    return string_intern(&replay->catalog->names, "[earlier]");
}

// A block's free may be in a stream that is not read, so no block from then can be known.
const struct event *skip_early_blocks(struct replay *replay, const struct event *event,
                                      const struct event *end, uint64_t limit_ns) {
    const struct event *first = event;
    uint64_t start_ns = replay->trace->start_ns;
    while (event < end && (event->op & OP_KIND_MASK) <= OP_HIDDEN_ALLOC &&
           event->time_ns < start_ns && event->time_ns <= limit_ns)
        event++;
    replay->result.now.event += (uint64_t)(event - first);
    return event;
}

static void open_level(struct replay *replay, struct stream *stream, uint64_t kind,
                       uint64_t value) {
    struct thread_state *thread = stream->thread;
    if (kind == LEVEL_TASK)
        return enter_task(replay, thread, value);
    if (kind == LEVEL_CARRIED)
        return enter_handle(replay, thread, value);
    uint32_t name =
        value ? translate_id(stream, &stream->names, value, UNKNOWN_NAME) : earlier_name(replay);
    size_t depth = thread->spans.count;
    begin_span(replay, thread, kind == LEVEL_INHERITED ? SPAN_INHERITED : SPAN_BEGUN,
               unmark_name(thread, name));
    if (thread->spans.count > depth) {
        thread->top->is_inherited = kind == LEVEL_INHERITED;
        innermost_instance(thread)->began_unseen = true;
    }
}

void play_open_levels(struct replay *replay, struct stream *stream, struct cursor *payload) {
    const struct thread_state *thread = stream->thread;
    if (!stream->process->info->starts_late || stream->reader.next_chunk[-1].continues ||
        thread->spans.count > 1 || thread->top->dropped_begins)
        return; // the replay has followed them
    uint32_t nameless = cursor_varint32(payload);
    while (cursor_left(payload)) {
        uint64_t kind = cursor_varint(payload), value = cursor_varint(payload);
        if (!payload->failed)
            open_level(replay, stream, kind, value);
    }
    if (nameless) {
        open_level(replay, stream, LEVEL_BEGUN, 0);
        thread->top->dropped_begins += nameless - 1;
    }
}
