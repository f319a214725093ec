// Merges the streams, and the starts and ends of processes, into one order of time. The order does
// not depend on the options, so an event has the same number in every replay.
#include "analyze/replay/state.h"

enum { PROGRESS_EVENTS = 1 << 20 };

// More than the recorder's buffers can hold at once. It stops a small file from filling memory.
#define MAX_OPEN_CHUNK_BYTES (UINT64_C(4) << 30)

static bool precedes(const struct step *left, const struct step *right) {
    if (left->time_ns != right->time_ns)
        return left->time_ns < right->time_ns;
    return left->kind != right->kind ? left->kind < right->kind : left->turn < right->turn;
}

static void schedule(struct replay *replay, uint64_t time_ns, enum step_kind kind,
                     uint32_t subject) {
    struct step step = {time_ns, replay->turn_count++, kind, subject};
    size_t index = replay->steps.count;
    ARRAY_PUSH(&replay->steps, step);
    struct step *steps = replay->steps.items;
    for (; index > 0 && precedes(&step, &steps[(index - 1) / 2]); index = (index - 1) / 2)
        steps[index] = steps[(index - 1) / 2];
    steps[index] = step;
}

static struct step take_first_step(struct replay *replay) {
    struct step *steps = replay->steps.items;
    size_t count = --replay->steps.count, index = 0;
    struct step first = steps[0], last = steps[count];
    for (size_t child = 1; child < count; index = child, child = 2 * child + 1) {
        child += child + 1 < count && precedes(&steps[child + 1], &steps[child]);
        if (!precedes(&steps[child], &last))
            break;
        steps[index] = steps[child];
    }
    steps[index] = last;
    return first;
}

static void schedule_stream(struct replay *replay, uint32_t index) {
    const struct stream *stream = &replay->streams.items[index];
    uint64_t time_ns = later_of(stream_next_ns(replay, stream), stream->process->info->start_ns);
    schedule(replay, time_ns, STEP_STREAM, index);
}

// Its spans close at its last event. Its own exit or exec is one; its death by a signal is not.
static void schedule_idle(struct replay *replay, const struct process_state *process) {
    const struct trace_process *info = process->info;
    bool saw_its_end =
        info->has_exit_entry || info->end == PROCESS_EXECED || info->end == PROCESS_RUNNING;
    schedule(replay, later_of(process->last_event_ns, saw_its_end ? info->end_ns : info->start_ns),
             STEP_IDLE, process->id);
}

static void schedule_end(struct replay *replay, const struct process_state *process) {
    uint64_t end_ns = later_of(process->info->end_ns, process->last_scan_ns);
    schedule(replay, later_of(now_ns(replay), end_ns), STEP_END, process->id);
}

void seek_streams(struct replay *replay) {
    for (size_t id = 0; id < replay->process_count; id++)
        replay->processes[id].open_streams = 0;
    for (size_t i = 0; i < replay->streams.count; i++)
        reader_seek(&replay->streams.items[i].reader, NULL, NULL);
    const struct trace_chunk *chunks = replay->trace->chunks.items;
    for (size_t first = 0, end = 0; first < replay->trace->chunks.count; first = end) {
        struct process_state *process = &replay->processes[chunks[first].process];
        while (end < replay->trace->chunks.count && chunks[end].process == process->id &&
               chunks[end].stream == chunks[first].stream)
            end++;
        if (process->role == PROCESS_ABSENT)
            continue;
        uint32_t index =
            id_map_intern(&replay->stream_indexes, id_pair(process->id, chunks[first].stream),
                          (uint32_t)replay->streams.count);
        struct stream *stream = ARRAY_AT(&replay->streams, index);
        stream->process = process;
        process->open_streams += reader_seek(&stream->reader, chunks + first, chunks + end);
    }
}

static void plan_processes(struct replay *replay) {
    const struct trace *trace = replay->trace;
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct trace_process *info = &trace->processes.items[id];
        if (replay->processes[id].phase == PHASE_UNBORN)
            schedule(replay, info->start_ns, STEP_START, id);
        if (info->is_fork && !replay->processes[id].has_forked &&
            replay->processes[id].role != PROCESS_ABSENT) {
            schedule(replay, info->fork_ns, STEP_FORK, id);
            struct process_state *parent = &replay->processes[info->parent];
            parent->last_event_ns = later_of(parent->last_event_ns, info->fork_ns);
        }
    }
    for (size_t id = replay->played_scan_count; id < trace->scans.count; id++) {
        const struct trace_scan *scan = &trace->scans.items[id];
        struct process_state *process = &replay->processes[scan->process];
        if (process->role != PROCESS_ABSENT)
            schedule(replay, scan->time_ns, STEP_SCAN, (uint32_t)id);
        process->last_scan_ns = later_of(process->last_scan_ns, scan->time_ns);
    }
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        const struct process_state *process = &replay->processes[id];
        if (process->phase == PHASE_ALIVE && process->is_idle)
            schedule_end(replay, process);
        else if (process->phase == PHASE_ALIVE && process->open_streams == 0)
            schedule_idle(replay, process);
    }
}

// All that has not been played yet.
static void plan(struct replay *replay) {
    replay->steps.count = 0;
    seek_streams(replay);
    for (uint32_t i = 0; i < replay->streams.count; i++)
        if (replay->streams.items[i].reader.next_chunk !=
            replay->streams.items[i].reader.chunks_end)
            schedule_stream(replay, i);
    plan_processes(replay);
    const struct replay_options *options = &replay->options;
    if (options->from.event == 0 && !replay->is_past_from)
        schedule(replay, options->from.time_ns, STEP_FROM, 0);
    if (options->has_to && options->to.event == 0)
        schedule(replay, options->to.time_ns, STEP_TO, 0);
    if (replay->may_go_on)
        schedule(replay, replay->played_ns, STEP_TO, 0);
}

// The latest time that a stream may play up to before the next step.
static uint64_t stream_limit_ns(const struct replay *replay) {
    uint64_t limit_ns = replay->trace->is_running ? replay->trace->end_ns : UINT64_MAX;
    if (replay->steps.count == 0)
        return limit_ns;
    const struct step *next = &replay->steps.items[0];
    uint64_t next_ns = next->time_ns - (next->kind < STEP_STREAM);
    return next_ns < limit_ns ? next_ns : limit_ns;
}

static void take_stream_step(struct replay *replay, struct step step) {
    struct stream *stream = &replay->streams.items[step.subject];
    const struct trace *trace = replay->trace;
    bool is_past_snapshot = trace->is_running && step.time_ns > trace->end_ns;
    if (!is_past_snapshot) {
        replay->result.now.time_ns = later_of(now_ns(replay), step.time_ns);
        if (stream_play(replay, stream, stream_limit_ns(replay)))
            return schedule_stream(replay, step.subject);
    }
    stream_release(replay, stream);
    if (--stream->process->open_streams == 0)
        schedule_idle(replay, stream->process);
}

static void take_process_step(struct replay *replay, struct step step) {
    struct process_state *process = &replay->processes[step.subject];
    if (step.kind == STEP_FORK) {
        process->has_forked = true;
        fork_process(replay, process);
    } else if (step.kind == STEP_START) {
        start_process(replay, process);
        if (process->open_streams == 0)
            schedule_idle(replay, process);
    } else if (step.kind == STEP_IDLE) {
        process->is_idle = true;
        process->idle_as = process->info->end;
        idle_process(replay, process, false);
        schedule_end(replay, process);
    } else {
        end_process(replay, process, false);
    }
}

// Acts on the options that name this event, and finds the next such. False if it is `to`.
static bool pass_pause(struct replay *replay) {
    const struct replay_options *options = &replay->options;
    uint64_t event = replay->result.now.event;
    if (event > 0 && event == options->from.event)
        start_window(replay);
    if (event > 0 && options->has_to && event == options->to.event)
        return false;
    if (event > 0 && options->on_progress)
        options->on_progress(event, replay->event_count);
    replay->pause_at_event = event + PROGRESS_EVENTS;
    uint64_t wanted[] = {options->from.event, options->has_to ? options->to.event : 0};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (wanted[i] > event && wanted[i] < replay->pause_at_event)
            replay->pause_at_event = wanted[i];
    return true;
}

// True if it reached the end of the trace.
static bool take_steps(struct replay *replay) {
    size_t processes_left = 0;
    for (size_t id = 0; id < replay->process_count; id++)
        processes_left += replay->processes[id].phase != PHASE_ENDED;
    while (processes_left > 0) {
        if ((replay->result.now.event == replay->pause_at_event && !pass_pause(replay)) ||
            replay->chunks.open_bytes > MAX_OPEN_CHUNK_BYTES ||
            (replay->may_go_on && replay->result.now.event >= replay->last_event))
            return false;
        struct step step = take_first_step(replay);
        if (step.kind == STEP_STREAM) {
            take_stream_step(replay, step);
            continue;
        }
        replay->result.now.time_ns = later_of(now_ns(replay), step.time_ns);
        if (step.kind == STEP_TO)
            return false;
        if (step.kind == STEP_FROM)
            start_window(replay);
        else if (step.kind == STEP_SCAN)
            play_scan(replay, &replay->trace->scans.items[step.subject]);
        else
            take_process_step(replay, step);
        replay->played_scan_count += step.kind == STEP_SCAN;
        processes_left -= step.kind == STEP_END;
    }
    return true;
}

bool run_schedule(struct replay *replay, struct error *error) {
    replay->chunks = (struct chunk_source){
        replay->trace,
        decode_ahead_create(replay->trace, !replay->options.roles && usable_cores() > 1), 0};
    count_family_events(replay);
    plan(replay);
    replay->catalog->is_whole |= take_steps(replay);
    bool is_within_limit = replay->chunks.open_bytes <= MAX_OPEN_CHUNK_BYTES;
    for (size_t i = 0; i < replay->streams.count; i++)
        stream_release(replay, &replay->streams.items[i]);
    decode_ahead_destroy(replay->chunks.ahead);
    for (size_t id = 0; id < replay->process_count && !replay->may_go_on; id++) {
        struct process_state *process = &replay->processes[id];
        if (process->phase == PHASE_ALIVE) {
            idle_process(replay, process, true);
            end_process(replay, process, true);
        } else if (process->phase == PHASE_UNBORN) {
            ARRAY_RELEASE(&process->inherited_spans);
            process->phase = PHASE_ENDED;
            release_unneeded_blocks(replay, process);
        }
    }
    return is_within_limit ||
           FAIL(error, "%s is past the limit of %d GiB of decompressed chunks at one time",
                replay->trace->path, (int)(MAX_OPEN_CHUNK_BYTES >> 30));
}
