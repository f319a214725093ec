#include "analyze/model/leaks/history.h"

// A group remembers this many places where its blocks were freed.
enum { MAX_FREE_PLACES = 16 };
// A span is the unit of work of its sites if it has this many instances.
enum { MIN_UNIT_INSTANCES = 16 };

struct history *history_create(struct leaks *leaks) {
    struct history *history = xcalloc(1, sizeof *history);
    history->leaks = leaks;
    const struct trace *trace = history->trace = leaks->analysis->trace;
    history->catalog = leaks->analysis->catalog;
    history->notes_keepers = leaks->settings.will_explain;
    history->notes_places = !leaks->settings.ignores_frees;
    history->clocks = xcalloc(trace->processes.count + 1, sizeof *history->clocks);
    uint64_t *event_counts = xcalloc(trace->processes.count + 1, sizeof *event_counts);
    for (size_t i = 0; i < trace->chunks.count; i++)
        event_counts[trace->chunks.items[i].process] += trace->chunks.items[i].event_count;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct trace_process *process = &trace->processes.items[i];
        clock_start(&history->clocks[i], process->start_ns, process->end_ns, event_counts[i]);
        history->clocks[i].has_ended = process->end == PROCESS_EXITED;
    }
    free(event_counts);
    ARRAY_PUSH(&history->levels, (struct level){0});
    ARRAY_PUSH(&history->survivors, (struct survivors){0});
    ARRAY_PUSH(&history->places, (struct listed_place){0});
    return history;
}

void history_destroy(struct history *history) {
    for (size_t i = 0; i < history->trace->processes.count; i++)
        free(history->clocks[i].slices.items);
    free(history->clocks);
    free(history->groups.items);
    free(history->levels.items);
    free(history->survivors.items);
    free(history->places.items);
    free(history->keepers.items);
    free(history->spans.items);
    free(history->latest_groups.items);
    free(history->latest_spans.items);
    free(history->latest_processes.items);
    struct id_map *maps[] = {&history->seen_frames, &history->scope_ids, &history->context_ids,
                             &history->group_ids,   &history->span_ids,  &history->survivor_ids};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        id_map_release(maps[i]);
    free(history);
}

static uint32_t intern_pair(struct id_map *map, uint32_t first, uint32_t second) {
    return id_map_intern(map, id_pair(first, second), (uint32_t)map->count);
}

uint32_t history_find_group(const struct history *history, const struct block *block) {
    uint32_t scope = id_map_find(&history->scope_ids, id_pair(block->process, block->pool));
    uint32_t context = id_map_find(&history->context_ids, id_pair(scope, block->path));
    return id_map_find(&history->group_ids, id_pair(context, block->stack));
}

// Samples come upon the code of a loop bit by bit, so they cannot tell what is new.
static void count_new_frames(struct history *history, const struct block *block) {
    if (history->trace->processes.items[block->process].sample_interval_bytes)
        return;
    const struct stack_node *stacks = history->catalog->stacks.items;
    for (uint32_t at = block->stack; at > UNKNOWN_STACK; at = stacks[at].parent) {
        uint32_t *latest = ARRAY_AT(&history->latest_processes, at);
        if (*latest == block->process + 1)
            return;
        *latest = block->process + 1;
        size_t known = history->seen_frames.count;
        // Code that a JIT compiler makes is new for as long as it runs.
        if (history->catalog->frames.items[stacks[at].frame].module != UNKNOWN_MODULE)
            intern_pair(&history->seen_frames, block->process, stacks[at].frame);
        history->clocks[block->process].frames += history->seen_frames.count - known;
    }
}

static __attribute__((noinline)) struct group *intern_group(struct history *history,
                                                            const struct block *block) {
    uint32_t scope = intern_pair(&history->scope_ids, block->process, block->pool);
    uint32_t context = intern_pair(&history->context_ids, scope, block->path);
    uint32_t id = intern_pair(&history->group_ids, context, block->stack);
    if (id == history->groups.count)
        ARRAY_PUSH(&history->groups, (struct group){.stack = block->stack,
                                                    .path = block->path,
                                                    .process = block->process,
                                                    .pool = block->pool});
    *ARRAY_AT(&history->latest_groups, block->stack) = id + 1;
    if (!history->groups.items[id].allocations.count)
        count_new_frames(history, block);
    return &history->groups.items[id];
}

static inline struct group *group_of(struct history *history, const struct block *block) {
    if (block->stack < history->latest_groups.count && history->latest_groups.items[block->stack]) {
        struct group *group =
            &history->groups.items[history->latest_groups.items[block->stack] - 1];
        if (group->path == block->path && group->process == block->process &&
            group->pool == block->pool)
            return group;
    }
    return intern_group(history, block);
}

// A slice through which nothing changed for long needs no level.
static __attribute__((noinline)) void enter_slice(struct history *history, struct group *group,
                                                  uint32_t slice) {
    uint64_t before_bytes = history->levels.items[group->levels].end_bytes;
    if (group->floor_bytes != before_bytes || group->live_bytes != before_bytes) {
        ARRAY_PUSH(&history->levels, (struct level){group->levels, group->slice, group->floor_bytes,
                                                    group->live_bytes});
        group->levels = (uint32_t)history->levels.count - 1;
    }
    group->slice = slice;
    group->floor_bytes = group->live_bytes;
}

static void add_block(void *context, const struct block *block, bool is_realloc) {
    struct history *history = context;
    struct clock *clock = &history->clocks[block->process];
    struct group *group = group_of(history, block);
    // The two halves of a realloc are one event: the moment between them is not a low point.
    uint32_t slice = is_realloc && clock->slices.count ? (uint32_t)clock->slices.count - 1
                                                       : clock_tick(clock, block->time_ns);
    if (slice != group->slice)
        enter_slice(history, group, slice);
    clock_add_work(clock, &group->allocations, block->count);
    group->last_allocation_ns = block->time_ns;
    group->live_bytes += block->bytes;
    group->allocated_bytes += (double)block->bytes;
    if (block->bytes != block->size_bytes)
        group->allocated_variance += block_bytes_variance(block);
    if (group->live_bytes > group->peak_bytes)
        group->peak_bytes = group->live_bytes;
    if (block->size_bytes > group->largest_bytes)
        group->largest_bytes = block->size_bytes;
}

static void count_place(struct history *history, struct group *group,
                        const struct deallocation *freed, uint64_t blocks) {
    size_t known = 0;
    for (uint32_t at = group->places; at; at = history->places.items[at].next, known++) {
        struct listed_place *place = &history->places.items[at];
        if (place->caller == freed->caller && place->path == freed->path) {
            place->blocks += blocks;
            return;
        }
    }
    if (known == MAX_FREE_PLACES)
        return;
    ARRAY_PUSH(&history->places,
               (struct listed_place){group->places, freed->caller, freed->path, blocks});
    group->places = (uint32_t)history->places.count - 1;
}

static __attribute__((noinline)) void add_survivor(struct history *history, struct group *group,
                                                   const struct block *block) {
    uint32_t id = (uint32_t)(group - history->groups.items);
    uint32_t slice = clock_slice_at_time(&history->clocks[block->process], block->time_ns);
    uint32_t next = (uint32_t)history->survivors.count;
    uint32_t at = id_map_intern(&history->survivor_ids, id_pair(id, slice), next);
    if (at == next) {
        ARRAY_PUSH(&history->survivors, (struct survivors){group->survivors, slice, 0});
        group->survivors = at;
    }
    history->survivors.items[at].bytes += block->bytes;
    group->survivor_births_ns += (double)block->time_ns * (double)block->count;
    group->live_variance += block_bytes_variance(block);
    if (history->notes_keepers && block->path != ROOT_PATH)
        ARRAY_PUSH(&history->keepers, (struct keeper){block->instance, id});
}

static void end_block(void *context, const struct block *block, const struct block_end *end) {
    struct history *history = context;
    struct clock *clock = &history->clocks[block->process];
    struct group *group = group_of(history, block);
    if (end->fate != BLOCK_FREED && end->fate != BLOCK_OVERWRITTEN) {
        clock->has_ended &= end->fate == BLOCK_LIVE;
        if (end->fate != BLOCK_LOST_IN_EXEC)
            add_survivor(history, group, block);
        return;
    }
    uint32_t slice = clock_tick(clock, end->time_ns);
    if (slice != group->slice)
        enter_slice(history, group, slice);
    clock->churn++;
    if (!group->freed_blocks)
        group->first_free_work = clock->work;
    group->freed_blocks += block->count;
    group->lifetimes_ns +=
        (double)(int64_t)(end->time_ns - block->time_ns) * (double)(int64_t)block->count;
    group->live_bytes -= block->bytes;
    const struct deallocation *freed = end->deallocation;
    if (group->live_bytes < group->floor_bytes && !(freed && freed->is_realloc))
        group->floor_bytes = group->live_bytes;
    if (freed && history->notes_places)
        count_place(history, group, freed, block->count);
}

static void begin_span(void *context, const struct span_instance *span) {
    struct history *history = context;
    if (span->kind != SPAN_BEGUN && span->kind != SPAN_CARRIED)
        return;
    uint32_t *latest = ARRAY_AT(&history->latest_spans, span->path);
    if (!*latest || history->spans.items[*latest - 1].process != span->process) {
        *latest = 1 + intern_pair(&history->span_ids, span->process, span->path);
        if (*latest > history->spans.count)
            ARRAY_PUSH(&history->spans,
                       (struct span_activity){.process = span->process, .path = span->path});
    }
    struct clock *clock = &history->clocks[span->process];
    clock_tick(clock, span->start_ns);
    clock->churn++;
    clock_add_work(clock, &history->spans.items[*latest - 1].instances,
                   span->kind == SPAN_BEGUN && !span->is_recursion);
}

static void add_sample(void *context, const struct resident_sample *sample) {
    struct history *history = context;
    clock_add_cpu_sample(&history->clocks[sample->process], sample->time_ns, sample->cpu_ns);
}

static void end_process(void *context, uint32_t process, uint64_t time_ns) {
    struct history *history = context;
    if (history->clocks[process].slices.count)
        clock_stop(&history->clocks[process], time_ns);
}

struct listener history_listener(struct history *history) {
    return (struct listener){.context = history,
                             .on_span_begin = begin_span,
                             .on_alloc = add_block,
                             .on_block_end = end_block,
                             .on_resident = add_sample,
                             .on_process_end = end_process};
}

void history_finish(struct history *history) {
    for (size_t i = 0; i < history->groups.count; i++) {
        struct group *group = &history->groups.items[i];
        enter_slice(history, group, MAX_SLICES);
        clock_weigh_activity(&history->clocks[group->process], &group->allocations);
    }
    for (size_t i = 0; i < history->spans.count; i++) {
        struct span_activity *span = &history->spans.items[i];
        const struct span_activity *parent =
            history_span(history, span->process, history->catalog->paths.items[span->path].parent);
        if (parent && parent->unit_path != ROOT_PATH)
            span->unit_path = parent->unit_path;
        else if (span->instances.count >= MIN_UNIT_INSTANCES)
            span->unit_path = span->path;
        clock_weigh_activity(&history->clocks[span->process], &span->instances);
    }
    for (size_t i = 0; i < history->trace->processes.count; i++)
        clock_find_final_work(&history->clocks[i]);
}

const struct span_activity *history_span(const struct history *history, uint32_t process,
                                         uint32_t path) {
    uint32_t id = id_map_find(&history->span_ids, id_pair(process, path));
    return id == NO_ID ? NULL : &history->spans.items[id];
}
