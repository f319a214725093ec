// A trace that starts late: a ring has dropped its oldest part, or a window leaves that out. Either
// way each stream that remains begins with a keyframe, and what came before is not read.
#include "analyze/read/chunk_decoder.h"
#include "analyze/read/opening.h"
#include "collector/format/ring.h"

enum { FIRST_MINOR_WITH_KEYFRAMES = 3 };

static void read_keyframe(struct opening *opening, const struct trace_entry *entry,
                          struct cursor *body) {
    struct keyframe keyframe = {entry->written.ticks,
                                .stream_key = stream_key(entry->process_key, cursor_varint(body))};
    uint64_t earlier = cursor_varint(body);
    keyframe.earlier_stream_key = earlier ? stream_key(entry->process_key, earlier - 1) : 0;
    keyframe.generation = cursor_varint32(body);
    uint32_t age = (keyframe.generation - opening->oldest_generation) & GENERATION_MASK;
    // An older stream may lack the frees that went to streams like it, so none of it counts.
    if (!body->failed && age <= GENERATION_MASK / 2)
        ARRAY_PUSH(&opening->keyframes, keyframe);
}

static void read_late_start(struct trace *trace, struct cursor *body) {
    uint64_t ticks = cursor_varint(body), cause = cursor_varint(body);
    if (body->failed)
        return;
    trace->start_ticks = ticks;
    trace->late_cause = cause && cause < LATE_CAUSE_COUNT ? (enum late_cause)cause : LATE_BY_CHOICE;
}

// What a process wrote after that does not count, since the others may have stopped.
static void read_detach(struct opening *opening, const struct trace_entry *entry,
                        struct cursor *body) {
    struct trace *trace = opening->trace;
    uint64_t ticks = cursor_varint(body);
    if (body->failed)
        return;
    if (!trace->is_running || ticks < trace->snapshot_ticks)
        trace->snapshot_ticks = ticks;
    trace->is_running = trace->ends_early = true;
    id_map_set(&opening->running_keys, entry->process_key, 0);
}

static bool is_trimmed_ring(const struct trace *trace) {
    return is_ring(trace) && trace->opening->has_dropped_entries;
}

// A process that has been idle since is still named by the chunks that others rescue for it.
static void drop_entries_of_unknown_processes(struct trace *trace) {
    struct id_map known = {0};
    id_map_set(&known, 0, 0);
    trace->start_ticks = trace->latest.ticks;
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        if (entry->kind == ENTRY_PROCESS) // a copy has the time of the first
            id_map_set(&known, entry->process_key, 0);
        else if (entry->written.ticks < trace->start_ticks)
            trace->start_ticks = entry->written.ticks;
    }
    size_t kept = 0;
    for (size_t i = 0; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        if (entry->kind == ENTRY_KEYFRAME || entry->kind == ENTRY_CHUNK ||
            id_map_find(&known, entry->process_key) != NO_ID)
            trace->entries.items[kept++] = *entry;
    }
    trace->entries.count = kept;
    id_map_release(&known);
}

void find_start(struct opening *opening) {
    struct trace *trace = opening->trace;
    if (is_trimmed_ring(trace) && !opening->known_entry_count)
        drop_entries_of_unknown_processes(trace);
    for (size_t i = opening->known_entry_count; i < trace->entries.count; i++) {
        const struct trace_entry *entry = &trace->entries.items[i];
        uint8_t *bytes = entry->kind == ENTRY_KEYFRAME || entry->kind == ENTRY_LATE_START ||
                                 entry->kind == ENTRY_DETACH
                             ? trace_entry_body(trace, entry)
                             : NULL;
        struct cursor body = cursor_over(bytes, bytes ? entry->body_bytes : 0);
        if (bytes && entry->kind == ENTRY_KEYFRAME)
            read_keyframe(opening, entry, &body);
        else if (bytes && entry->kind == ENTRY_DETACH)
            read_detach(opening, entry, &body);
        else if (bytes)
            read_late_start(trace, &body);
        free(bytes);
    }
    trace->start_ns = trace_time_ns(trace, trace->start_ticks);
}

static bool has_stream_in(const struct trace_chunk *chunk, const void *streams) {
    return id_map_find(streams, stream_key(chunk->process_key, chunk->stream)) != NO_ID;
}

static bool has_no_stream_in(const struct trace_chunk *chunk, const void *streams) {
    return !has_stream_in(chunk, streams);
}

void drop_unread_streams(struct opening *opening) {
    if (opening->skipped_streams.count)
        filter_chunks(opening->trace, has_no_stream_in, &opening->skipped_streams);
    if (!is_trimmed_ring(opening->trace))
        return;
    struct id_map streams = {0};
    for (size_t i = 0; i < opening->keyframes.count; i++)
        id_map_set(&streams, opening->keyframes.items[i].stream_key, 0);
    filter_chunks(opening->trace, has_stream_in, &streams);
    id_map_release(&streams);
}

// A task or a handle can be used long after the event that tells its path.
static bool can_skip_streams(const struct trace *trace) {
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].has_tasks || trace->processes.items[i].needs_history)
            return false;
    return trace->header.minor >= FIRST_MINOR_WITH_KEYFRAMES;
}

static bool ended_before_start(const struct trace *trace, const struct trace_process *process) {
    return process->end != PROCESS_VANISHED && process->end != PROCESS_RUNNING &&
           process->end_ns < trace->start_ns;
}

struct window_needs {
    const struct trace *trace;
    bool can_skip;
    struct id_map ended_streams;
};

static bool is_needed(const struct trace_chunk *chunk, const void *context) {
    const struct window_needs *needs = context;
    const struct trace *trace = needs->trace;
    const struct trace_process *process = &trace->processes.items[chunk->process];
    if (trace->ends_early && (chunk->base_ticks > trace->snapshot_ticks ||
                              process->start_ns >= trace_time_ns(trace, trace->snapshot_ticks)))
        return false;
    return !needs->can_skip ||
           !(ended_before_start(trace, process) || has_stream_in(chunk, &needs->ended_streams));
}

void drop_chunks_outside_window(struct opening *opening) {
    struct trace *trace = opening->trace;
    struct window_needs needs = {trace, can_skip_streams(trace), {0}};
    for (size_t i = 0; i < opening->keyframes.count; i++)
        if (opening->keyframes.items[i].ticks < trace->start_ticks)
            id_map_set(&needs.ended_streams, opening->keyframes.items[i].earlier_stream_key, 0);
    for (const struct trace_chunk *chunk = trace->chunks.items;
         trace->process_room && chunk < trace->chunks.items + trace->chunks.count; chunk++)
        if (!is_needed(chunk, &needs))
            id_map_set(&opening->skipped_streams, stream_key(chunk->process_key, chunk->stream), 0);
    filter_chunks(trace, is_needed, &needs);
    id_map_release(&needs.ended_streams);
}

static void mark_continued_streams(struct opening *opening) {
    struct trace *trace = opening->trace;
    struct id_map present = {0}, continuing = {0};
    for (size_t i = 0; i < trace->chunks.count; i++)
        id_map_set(&present,
                   stream_key(trace->chunks.items[i].process_key, trace->chunks.items[i].stream),
                   0);
    for (size_t i = 0; i < opening->keyframes.count; i++)
        if (id_map_find(&present, opening->keyframes.items[i].earlier_stream_key) != NO_ID)
            id_map_set(&continuing, opening->keyframes.items[i].stream_key, 0);
    for (size_t i = 0; i < trace->chunks.count; i++)
        trace->chunks.items[i].continues = has_stream_in(&trace->chunks.items[i], &continuing);
    id_map_release(&present);
    id_map_release(&continuing);
}

void mark_late_processes(struct opening *opening) {
    struct trace *trace = opening->trace;
    for (size_t i = 0; i < trace->processes.count && !trace->late_cause; i++)
        if (trace->processes.items[i].flags & PROCESS_ATTACHED)
            trace->late_cause = LATE_BY_ATTACHING;
    if (!trace->late_cause)
        return;
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct trace_process *process = &trace->processes.items[i];
        process->starts_late |=
            process->start_ns < trace->start_ns || process->flags & PROCESS_ATTACHED ||
            (process->is_fork && trace->processes.items[process->parent].starts_late);
        process->is_outside = ended_before_start(trace, process);
    }
    mark_continued_streams(opening);
}

static uint64_t last_event_of(const struct trace *trace, const struct trace_chunk *chunk) {
    uint8_t *plain = trace_chunk_unpack(trace, chunk);
    if (!plain)
        return 0;
    struct chunk_decoder decoder;
    struct event events[BATCH_EVENTS];
    uint64_t last_ns = 0;
    chunk_decoder_start(&decoder, trace, chunk, plain);
    for (size_t count; (count = chunk_decode(&decoder, events));)
        last_ns = events[count - 1].time_ns;
    free(plain);
    return last_ns;
}

// 0 unless the chunk is the last of a stream whose process has vanished.
static uint64_t vanishing_ns(const struct trace *trace, size_t index) {
    const struct trace_chunk *chunk = &trace->chunks.items[index];
    bool ends_stream = index + 1 == trace->chunks.count || chunk[1].sequence <= chunk->sequence;
    return ends_stream && trace->processes.items[chunk->process].end == PROCESS_VANISHED
               ? last_event_of(trace, chunk)
               : 0;
}

uint64_t trace_last_event_ns(const struct trace *trace) {
    uint64_t last_ns = trace->end_ns;
    for (size_t i = 0; i < trace->chunks.count && !trace->is_running; i++) {
        uint64_t event_ns = vanishing_ns(trace, i);
        last_ns = event_ns > last_ns ? event_ns : last_ns;
    }
    return last_ns;
}

void note_vanished_after(struct opening *opening, uint64_t time_ns) {
    for (size_t i = 0; i < opening->trace->chunks.count; i++)
        if (vanishing_ns(opening->trace, i) > time_ns)
            id_map_set(&opening->running_keys, opening->trace->chunks.items[i].process_key, 0);
}
