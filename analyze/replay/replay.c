#include "analyze/replay/state.h"
#include "analyze/support/spelling.h"

#include <string.h>

void adopt_processes(struct replay *replay) {
    uint32_t pid = replay->options.pid;
    replay->process_count = replay->trace->processes.count;
    for (uint32_t id = 0; id < replay->process_count; id++) {
        struct process_state *process = &replay->processes[id];
        process->id = id;
        process->info = &replay->trace->processes.items[id];
        process->result = &replay->result.processes[id];
        process->result->is_chosen =
            !process->info->is_outside && (!pid || pid == process->info->pid);
        process->role = replay->options.roles ? replay->options.roles[id] : PROCESS_OWNED;
        process->phase = process->role == PROCESS_ABSENT ? PHASE_ENDED : process->phase;
        process->has_unknown_blocks |= process->info->starts_late;
    }
}

struct replay *replay_create(const struct trace *trace, struct catalog *catalog,
                             const struct replay_options *options) {
    struct replay *replay = xcalloc(1, sizeof *replay);
    replay->trace = trace;
    replay->catalog = catalog;
    if (options)
        replay->options = *options;
    options = &replay->options;
    if (options->from.time_ns < trace->start_ns)
        replay->options.from = (struct moment){trace->start_ns, 0};
    replay->processes = xcalloc(process_room(trace), sizeof *replay->processes);
    replay->result.processes = xcalloc(process_room(trace), sizeof *replay->result.processes);
    adopt_processes(replay);
    return replay;
}

void replay_listen(struct replay *replay, const struct listener *listener) {
    ARRAY_PUSH(&replay->listeners, *listener);
    replay->has_block_listener |= hears_of_blocks(listener);
}

// A thread can get its name after its events, and a pool can appear at any time.
static bool complete_catalog(const struct replay *replay, struct error *error) {
    if (replay->catalog->is_whole)
        return true;
    struct replay_options options = {
        .name_function = replay->options.name_function,
        .name_function_context = replay->options.name_function_context,
        .on_progress = replay->options.on_progress,
    };
    struct replay *survey = replay_create(replay->trace, replay->catalog, &options);
    bool succeeded = run_schedule(survey, error);
    replay_destroy(survey);
    return succeeded;
}

static bool check_process_choice(const struct replay *replay, struct error *error) {
    if (!replay->options.pid)
        return true;
    for (size_t id = 0; id < replay->trace->processes.count; id++)
        if (replay->result.processes[id].is_chosen)
            return true;
    return FAIL(error, "the trace has no process with pid %u", replay->options.pid);
}

static bool check_thread_choice(const struct replay *replay, struct error *error) {
    if (!replay->options.thread)
        return true;
    if (!complete_catalog(replay, error))
        return false;
    struct spelling spelling = {.typed = replay->options.thread};
    for (size_t id = 0; id < replay->catalog->threads.count; id++) {
        const struct thread_info *thread = &replay->catalog->threads.items[id];
        if (thread_is_chosen(replay, thread))
            return true;
        spelling_consider(&spelling, catalog_name(replay->catalog, thread->name));
    }
    return FAIL(error, "the trace has no thread with the id or name '%s'%s", spelling.typed,
                did_you_mean(&spelling).text);
}

static bool find_pool(struct replay *replay, const char *name) {
    const struct catalog *catalog = replay->catalog;
    for (size_t pool = catalog->pools.count; pool-- > 0;) {
        if (strcmp(catalog_pool_name(catalog, pool), name) == 0) {
            replay->result.pool = (uint32_t)pool;
            return true;
        }
    }
    return false;
}

static bool choose_pool(struct replay *replay, struct error *error) {
    const char *name = replay->options.pool;
    if (!name || find_pool(replay, name))
        return true;
    if (!complete_catalog(replay, error))
        return false;
    struct spelling spelling = {.typed = name};
    for (size_t pool = 0; pool < replay->catalog->pools.count; pool++)
        spelling_consider(&spelling, catalog_pool_name(replay->catalog, pool));
    return find_pool(replay, name) ||
           FAIL(error, "the trace has no pool named '%s'%s", name, did_you_mean(&spelling).text);
}

bool check_options(struct replay *replay, struct error *error) {
    return check_process_choice(replay, error) && check_thread_choice(replay, error) &&
           choose_pool(replay, error);
}

bool replay_play(struct replay *replay, struct error *error) {
    if (!check_options(replay, error) || !run_schedule(replay, error))
        return false;
    block_store_release(&replay->store); // a caller may keep the result during another replay
    return true;
}

void replay_conclude(struct replay *replay) {
    conclude_result(replay, &replay->result);
}

bool replay_run(struct replay *replay, struct error *error) {
    if (!replay_play(replay, error))
        return false;
    replay_conclude(replay);
    return true;
}

struct replay_result *replay_result(struct replay *replay) {
    return &replay->result;
}

void replay_destroy(struct replay *replay) {
    if (!replay)
        return;
    for (size_t id = 0; id < replay->trace->processes.count; id++)
        free(replay->result.processes[id].other_pools.items);
    release_result(&replay->result);
    release_result(&replay->pid_result);

    free(replay->listeners.items);
    free(replay->steps.items);
    free(replay->processes);
    free(replay->streams.items);
    id_map_release(&replay->stream_indexes);
    free(replay->threads.items);
    block_store_release(&replay->store);
    id_map_release(&replay->handle_paths);
    free(replay->vacant_slots.items);
    id_map_release(&replay->counter_indexes);
    free(replay);
}
