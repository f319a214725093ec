// The lives of processes and their threads.
#include "analyze/replay/state.h"

#include <stdio.h>
#include <string.h>

// The catalog's number for the thread whose kernel id is the pid. A forked child's spans begin on
// it before any stream has told us what number it has there.
enum { MAIN_THREAD_NUMBER = 0 };

bool thread_is_chosen(const struct replay *replay, const struct thread_info *thread) {
    const char *wanted = replay->options.thread;
    if (!replay->result.processes[thread->process].is_chosen)
        return false;
    if (!wanted)
        return true;
    char tid[16];
    snprintf(tid, sizeof tid, "%u", thread->tid);
    return strcmp(wanted, tid) == 0 ||
           strcmp(wanted, catalog_name(replay->catalog, thread->name)) == 0;
}

static struct thread_state *open_thread(struct replay *replay, struct process_state *process,
                                        uint32_t number, uint32_t tid) {
    uint32_t id = catalog_thread(replay->catalog, process->id, number, tid);
    struct thread_state **place = ARRAY_AT(&replay->threads, id);
    if (*place)
        return *place;
    struct thread_state *thread = *place = xcalloc(1, sizeof *thread);
    thread->process = process;
    thread->id = id;
    thread->is_chosen = thread_is_chosen(replay, &replay->catalog->threads.items[id]);
    ARRAY_PUSH(&process->threads, thread);
    open_root_span(replay, thread);
    if (thread->is_chosen && replay->is_past_from)
        start_counting(replay, thread);
    return thread;
}

void name_thread(struct replay *replay, struct process_state *process, uint32_t number,
                 uint32_t name) {
    uint32_t id = id_map_find(&process->thread_ids, number);
    if (id == NO_ID)
        id_map_set(&process->early_names, number, name);
    else if (!replay->catalog->is_whole) // or it has its last name already
        replay->catalog->threads.items[id].name = name;
}

static struct thread_state *add_thread(struct replay *replay, struct process_state *process,
                                       uint32_t number, uint32_t tid) {
    bool is_main = tid == process->info->pid && !process->main_has_number;
    process->main_has_number |= is_main;
    struct thread_state *thread =
        open_thread(replay, process, is_main ? MAIN_THREAD_NUMBER : number, tid);
    id_map_set(&process->thread_ids, number, thread->id);
    uint32_t name = id_map_find(&process->early_names, number);
    if (name != NO_ID)
        name_thread(replay, process, number, name);
    return thread;
}

void switch_thread(struct replay *replay, struct stream *stream, uint32_t number, uint32_t tid) {
    struct process_state *process = stream->process;
    uint32_t id = id_map_find(&process->thread_ids, number);
    if (id != NO_ID) {
        stream->thread = replay->threads.items[id];
    } else if (process->thread_ids.count < MAX_THREADS) {
        stream->thread = add_thread(replay, process, number, tid);
    } else {
        process->result->faults.crowded_processes +=
            !process->is_crowded && process->result->is_chosen;
        process->is_crowded = true;
        uint32_t stream_number = UINT32_MAX - (uint32_t)(stream - replay->streams.items);
        stream->thread = open_thread(replay, process, stream_number, tid);
    }
}

struct thread_state *find_thread(const struct replay *replay, const struct process_state *process,
                                 uint32_t number) {
    uint32_t id = id_map_find(&process->thread_ids, number);
    if (id == NO_ID && !process->main_has_number)
        id = id_map_find(&replay->catalog->thread_ids, id_pair(process->id, MAIN_THREAD_NUMBER));
    return id < replay->threads.count ? replay->threads.items[id] : NULL;
}

static bool process_is_counted(const struct replay *replay, const struct process_state *process) {
    return process->result->is_chosen && replay->is_past_from;
}

static bool has_callback(const struct listener *listener, size_t index) {
    void (*callback)(void);
    memcpy(&callback, (const char *)listener + FIRST_CALLBACK + index * sizeof callback,
           sizeof callback);
    return callback;
}

static void gather_audience(const struct replay *replay, struct process_state *process) {
    struct audience *audience = &process->audience;
    for (size_t callback = 0; callback < CALLBACK_COUNT; callback++) {
        for (size_t i = 0; i < replay->listeners.count; i++) {
            const struct listener *listener = &replay->listeners.items[i];
            if ((listener->pid && listener->pid != process->info->pid) ||
                listener->wants_overlapping != (process->role == PROCESS_OVERLAPPING))
                continue;
            process->is_named_by_listener |= listener->pid != 0;
            process->needs_each_block |= hears_of_blocks(listener) && !listener->on_heap_run;
            if (has_callback(listener, callback))
                ARRAY_PUSH(&audience->listeners, listener);
        }
        audience->starts[callback + 1] = (uint32_t)audience->listeners.count;
    }
}

void start_process(struct replay *replay, struct process_state *process) {
    gather_audience(replay, process);
    process->phase = PHASE_ALIVE;
    start_cpu_account(replay, process);
    if (process_is_counted(replay, process))
        NOTIFY(process, on_process_begin, process->id, now_ns(replay));
    for (size_t i = 0; i < process->inherited_spans.count; i++)
        inherit_span(replay, open_thread(replay, process, MAIN_THREAD_NUMBER, process->info->pid),
                     &process->inherited_spans.items[i]);
    ARRAY_RELEASE(&process->inherited_spans);
}

void start_window(struct replay *replay) {
    replay->is_past_from = true;
    for (uint32_t id = 0; id < replay->trace->processes.count; id++) {
        struct process_state *process = &replay->processes[id];
        if (process->phase != PHASE_ALIVE || !process->result->is_chosen)
            continue;
        NOTIFY(process, on_process_begin, id, now_ns(replay));
        for (size_t i = 0; i < process->threads.count; i++)
            if (process->threads.items[i]->is_chosen)
                start_counting(replay, process->threads.items[i]);
        start_counting_tasks(replay, process);
    }
}

void idle_process(struct replay *replay, struct process_state *process, bool is_stop) {
    is_stop |= replay->trace->ends_early && process->info->end == PROCESS_RUNNING;
    close_all_tasks(replay, process, is_stop);
    for (size_t i = 0; i < process->threads.count; i++) {
        uint64_t unfinished = abandon_spans(replay, process->threads.items[i]);
        process->result->faults.unfinished_spans += is_stop ? 0 : unfinished;
    }
}

void end_process(struct replay *replay, struct process_state *process, bool is_stop) {
    enum block_fate fate = process->info->end == PROCESS_EXECED ? BLOCK_LOST_IN_EXEC : BLOCK_LIVE;
    if (is_stop)
        fate = BLOCK_LIVE_AT_STOP;
    uint64_t rootless_bytes = release_tasks(process);
    for (size_t i = 0; i < process->threads.count; i++) {
        struct thread_state *thread = process->threads.items[i];
        if (thread->is_counted) {
            thread->top->below_live_bytes += rootless_bytes;
            rootless_bytes = 0;
        }
        if (fate == BLOCK_LOST_IN_EXEC)
            thread->top->self_live_bytes = thread->top->below_live_bytes = 0;
        close_root_span(replay, thread);
    }
    process->phase = PHASE_ENDED;
    end_blocks(replay, process, fate);
    process->result->end_ns = now_ns(replay);
    if (process_is_counted(replay, process))
        NOTIFY(process, on_process_end, process->id, now_ns(replay));

    for (size_t i = 0; i < process->threads.count; i++) {
        struct thread_state *thread = process->threads.items[i];
        replay->threads.items[thread->id] = NULL;
        free(thread->spans.items);
        free(thread);
    }
    ARRAY_RELEASE(&process->threads);
    free(process->audience.listeners.items);
    process->audience = (struct audience){0};
    id_map_release(&process->thread_ids);
    id_map_release(&process->early_names);
    id_map_release(&process->freed_inherited);

    release_unneeded_blocks(replay, process);
}
