#include "analyze/replay/state.h"
#include "analyze/support/spelling.h"

#include <string.h>

struct replay *replay_create(const struct trace *trace, struct catalog *catalog,
                             const struct replay_options *options) {
    struct replay *replay = xcalloc(1, sizeof *replay);
    replay->trace = trace;
    replay->catalog = catalog;
    if (options)
        replay->options = *options;
    options = &replay->options;
    size_t count = trace->processes.count;
    replay->processes = xcalloc(count, sizeof *replay->processes);
    replay->result.processes = xcalloc(count, sizeof *replay->result.processes);
    for (uint32_t id = 0; id < count; id++) {
        struct process_state *process = &replay->processes[id];
        process->id = id;
        process->info = &trace->processes.items[id];
        process->result = &replay->result.processes[id];
        process->result->is_chosen = (!options->pid || options->pid == process->info->pid) &&
                                     (!options->has_process || options->process == id);
    }
    health_merge(&replay->result.health, &trace->health, "");
    return replay;
}

void replay_listen(struct replay *replay, const struct listener *listener) {
    ARRAY_PUSH(&replay->listeners, *listener);
    replay->has_block_listener |= listener->on_alloc || listener->on_free || listener->on_block_end;
}

// A thread can get its name after its events, and a pool can appear at any time.
static bool complete_catalog(const struct replay *replay, struct error *error) {
    if (replay->catalog->is_whole)
        return true;
    struct replay_options options = {
        .name_function = replay->options.name_function,
        .name_function_context = replay->options.name_function_context,
        .on_progress = replay->options.on_progress,
        .progress_context = replay->options.progress_context,
    };
    struct replay *survey = replay_create(replay->trace, replay->catalog, &options);
    bool succeeded = run_schedule(survey, error);
    replay_destroy(survey);
    return succeeded;
}

static bool check_process_choice(const struct replay *replay, struct error *error) {
    if (!replay->options.pid && !replay->options.has_process)
        return true;
    for (size_t id = 0; id < replay->trace->processes.count; id++)
        if (replay->result.processes[id].is_chosen)
            return true;
    if (replay->options.pid)
        return FAIL(error, "the trace has no process with pid %u", replay->options.pid);
    return FAIL(error, "the trace has no process number %u", replay->options.process);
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
        if (strcmp(catalog_name(catalog, catalog->pools.items[pool]), name) == 0) {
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
        spelling_consider(&spelling,
                          catalog_name(replay->catalog, replay->catalog->pools.items[pool]));
    return find_pool(replay, name) ||
           FAIL(error, "the trace has no pool named '%s'%s", name, did_you_mean(&spelling).text);
}

static void note_processes(struct replay *replay) {
    struct replay_result *result = &replay->result;
    struct heap_totals *heap = result->pool == HEAP_POOL ? &result->totals : result->pools.items;
    for (size_t id = 0; id < replay->trace->processes.count; id++) {
        const struct trace_process *info = &replay->trace->processes.items[id];
        if (!result->processes[id].is_chosen)
            continue;
        result->running_count += info->end == PROCESS_RUNNING;
        if (result->pool == HEAP_POOL)
            result->processes[id].totals.sample_interval_bytes = info->sample_interval_bytes;
        if (info->sample_interval_bytes > heap->sample_interval_bytes)
            heap->sample_interval_bytes = info->sample_interval_bytes;
    }
}

// Every other sum of sizes is a part of one of these two.
static void warn_of_saturation(struct replay *replay) {
    for (size_t pool = 0; pool < replay->result.pools.count; pool++) {
        const struct heap_totals *totals = &replay->result.pools.items[pool];
        if (totals->allocated_bytes == SATURATED || totals->freed_bytes == SATURATED)
            health_warn(
                &replay->result.health, HEALTH_NOTE,
                "the byte totals of '%s' pass 2^64: a sum shown as 16.0 EiB is at least that",
                catalog_name(replay->catalog, replay->catalog->pools.items[pool]));
    }
}

bool replay_run(struct replay *replay, struct error *error) {
    if (!check_process_choice(replay, error) || !check_thread_choice(replay, error) ||
        !choose_pool(replay, error) || !run_schedule(replay, error))
        return false;
    struct replay_result *result = &replay->result;
    (void)ARRAY_AT(&result->pools, replay->catalog->pools.count - 1);
    note_processes(replay);
    result->pools.items[result->pool] = result->totals;
    warn_of_saturation(replay);
    describe_faults(&result->faults, &result->health);
    ARRAY_RELEASE(&replay->store.blocks); // a caller may keep the result during another replay
    return true;
}

struct replay_result *replay_result(struct replay *replay) {
    return &replay->result;
}

struct live_visit {
    void (*visit)(void *context, const struct block *block);
    void *context;
};

static void visit_live_block(struct replay *replay, const struct block *block, void *closure) {
    (void)replay;
    const struct live_visit *walk = closure;
    walk->visit(walk->context, block);
}

void replay_each_live_block(struct replay *replay,
                            void (*visit)(void *context, const struct block *block),
                            void *context) {
    for (size_t id = 0; id < replay->trace->processes.count; id++)
        if (replay->processes[id].phase == PHASE_ALIVE)
            visit_blocks(replay, &replay->processes[id], visit_live_block,
                         &(struct live_visit){visit, context});
}

void replay_destroy(struct replay *replay) {
    if (!replay)
        return;
    free(replay->result.pools.items);
    free(replay->result.processes);
    health_release(&replay->result.health);
    free(replay->listeners.items);
    free(replay->steps.items);
    free(replay->processes);
    free(replay->streams.items);
    free(replay->threads.items);
    free(replay->store.blocks.items);
    id_map_release(&replay->handle_paths);
    id_map_release(&replay->counter_places);
    id_map_release(&replay->counter_indexes);
    free(replay);
}
