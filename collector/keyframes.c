#include "collector/keyframes.h"

#include "collector/file/restatement.h"
#include "collector/languages/perf_map.h"
#include "collector/readings/title.h"

// A replay skips so many events in a few hundredths of a second.
enum { MIN_STREAM_EVENTS = 1 << 20, EVENTS_PER_STACK = 1000 };
enum { MAX_RESTATED_AT_FORK = 32 };

bool keyframe_is_due(const struct recorder *recorder) {
    const struct stack_tree *tree = &recorder->capture.tree;
    uint64_t events = recorder->stream.flushed_events;
    bool is_cheap = events >= MIN_STREAM_EVENTS && events / EVENTS_PER_STACK >= tree->last_id;
    return (is_cheap || stack_tree_is_overfull(tree)) && !recorder->stream.is_stuck;
}

// 0 if the name is no longer known.
static uint32_t define_again(struct recorder *recorder, const struct name *name) {
    struct stream *stream = &recorder->stream;
    if (!name)
        return 0;
    if (!name->function)
        return name_intern(&recorder->names, stream, name_text(name))->id;
    uint32_t frame = frame_find(&recorder->capture.frames, stream, name->function)->id;
    return name_of_function(&recorder->names, stream, name->function, frame)->id;
}

static void restate_levels(struct recorder *recorder, const struct name_table *names) {
    const struct span_path *path = &recorder->path;
    uint64_t count = path->depth < HASHED_SPAN_DEPTH ? path->depth : HASHED_SPAN_DEPTH;
    uint64_t values[HASHED_SPAN_DEPTH + 1];
    if (!count)
        return;
    for (uint64_t depth = 1; depth <= count; depth++)
        values[depth] =
            path->kinds[depth] == LEVEL_BEGUN || path->kinds[depth] == LEVEL_INHERITED
                ? define_again(recorder, name_with_hash(names, span_path_name_hash(path, depth)))
                : path->hashes[depth];
    uint8_t *out = put_varint(stream_record_start(&recorder->stream), path->depth - count);
    for (uint64_t depth = 1; depth <= count; depth++)
        out = put_varint(put_varint(out, path->kinds[depth]), values[depth]);
    stream_define(&recorder->stream, RECORD_OPEN_LEVELS, out);
}

// What restate_process leaves out, as only a process with events needs it.
static void restate_for_events(uint32_t generation) {
    static _Atomic uint32_t restated_in;
    restate_process();
    if (atomic_exchange(&restated_in, generation) == generation)
        return;
    title_forget();
    title_note(true);
    if (runtimes.has_generated_code)
        perf_map_restate();
}

void keyframe_write(struct recorder *recorder) {
    struct stream *stream = &recorder->stream;
    uint64_t start_ticks = read_ordered_ticks(&process.clock);
    bool is_measuring = recorder->metrics.is_open;
    if (is_measuring)
        metrics_suspend(&recorder->metrics, stream);
    uint32_t earlier = stream_restart(stream);
    capture_forget(&recorder->capture);
    name_table_forget(&recorder->names);
    // Before the entries, so that none of them is in an earlier generation.
    recorder->generation = process.ring_position ? ring_generation(process.ring_position) : 0;
    restate_for_events(recorder->generation);
    trace_file_append(
        &(struct entry){ENTRY_KEYFRAME, ENTRY_NUMBERS(stream->writer.chunk->stream, earlier,
                                                      recorder->generation & GENERATION_MASK)});
    restate_levels(recorder, &recorder->names);
    if (earlier)
        stream_record_tracer_time(stream, start_ticks);
    if (is_measuring)
        metrics_restart(&recorder->metrics, stream);
}

void keyframe_inherit_spans(struct recorder *recorder, const struct recorder *parents) {
    struct span_path *path = &recorder->path;
    *path = parents->path;
    for (uint64_t depth = 1; depth <= HASHED_SPAN_DEPTH; depth++)
        if (path->kinds[depth] == LEVEL_BEGUN)
            path->kinds[depth] = LEVEL_INHERITED;
    // Each of many children would define the names of all.
    if (path->depth <= MAX_RESTATED_AT_FORK || process.ring_position)
        restate_levels(recorder, &parents->names);
    else
        state_notice(NOTICE_NEEDS_HISTORY, 1);
}
