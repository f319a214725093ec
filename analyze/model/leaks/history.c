#include "analyze/model/leaks/history.h"

#include "analyze/model/leaks/rules.h"

#include <sys/param.h>

enum { MAX_PROGRESS_SAMPLES = 256 };
// A group remembers this many places where its blocks were freed.
enum { MAX_FREE_PLACES = 16 };

static void note_exits(void *context) {
    struct history *history = context;
    for (size_t i = 0; i < history->trace->processes.count; i++)
        history->processes[i].has_ended = history->trace->processes.items[i].end == PROCESS_EXITED;
}

struct history *history_create(struct leaks *leaks) {
    struct history *history = xcalloc(1, sizeof *history);
    history->leaks = leaks;
    const struct trace *trace = history->trace = leaks->analysis->trace;
    history->catalog = leaks->analysis->catalog;
    history->notes_keepers = leaks->settings.will_explain;
    history->notes_places = !leaks->settings.ignores_frees;
    history->processes = xcalloc(process_room(trace), sizeof *history->processes);
    history->context.process = NO_ID;
    note_exits(history);
    ARRAY_PUSH(&history->places, (struct listed_place){0});
    return history;
}

static void release_group_indexes(struct history *history) {
    ARRAY_RELEASE(&history->latest_processes);
    pair_index_release(&history->seen_frames);
    pair_index_release(&history->scope_ids);
    pair_index_release(&history->context_ids);
    pair_index_release(&history->group_ids);
}

void history_destroy(struct history *history) {
    for (size_t i = 0; i < history->trace->processes.count; i++)
        free(history->processes[i].samples.items);
    free(history->processes);
    for (size_t i = 0; i < history->group_count; i++) {
        struct group group = history_group(history, i);
        free(group.levels);
        free(group.remnants);
    }
    packed_array_release(&history->groups);
    for (size_t i = 0; i < history->absorbed.count; i++) {
        packed_array_release(&history->absorbed.items[i].groups);
        free(history->absorbed.items[i].stacks);
    }
    free(history->absorbed.items);
    free(history->places.items);
    free(history->keepers.items);
    free(history->spans.items);
    release_group_indexes(history);
    pair_index_release(&history->span_ids);
    free(history);
}

struct group history_group(const struct history *history, uint32_t id) {
    if (id < history->groups.count)
        return PACKED_VALUE(&history->groups, struct group, id);
    const struct absorbed_groups *shard = history->absorbed.items;
    while (id - shard->first_id >= shard->groups.count)
        shard++;
    struct group group = PACKED_VALUE(&shard->groups, struct group, id - shard->first_id);
    group.stack = shard->stacks[group.stack];
    group.places += group.places ? shard->places_shift : 0;
    return group;
}

uint32_t history_find_group(const struct history *history, const struct block *block) {
    uint32_t scope = pair_find(&history->scope_ids, block->process, block->pool);
    uint32_t context = pair_find(&history->context_ids, block->path, scope);
    return pair_find(&history->group_ids, block->stack, context);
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
            pair_intern(&history->seen_frames, stacks[at].frame, block->process);
        history->processes[block->process].now.frames += history->seen_frames.count - known;
    }
}

HOT_INLINE struct group *group_at(struct history *history, uint32_t id) {
    return PACKED_AT(&history->groups, struct group, id);
}

static __attribute__((noinline)) void add_group(struct history *history, struct block block) {
    uint64_t work = history->processes[block.process].now.work;
    uint32_t id = history->group_count++;
    *group_at(history, id) = (struct group){block.stack,
                                            block.path,
                                            block.process,
                                            block.pool,
                                            .first_ns = block.time_ns,
                                            .sums.allocations.first_work = work};
    count_new_frames(history, &block);
}

static __attribute__((noinline)) void find_context(struct history *history, uint32_t process,
                                                   uint32_t pool, uint32_t path) {
    uint32_t scope = pair_intern(&history->scope_ids, process, pool);
    history->context =
        (struct context){process, pool, path, pair_intern(&history->context_ids, path, scope)};
}

HOT_INLINE uint32_t group_of(struct history *history, const struct block *block) {
    const struct context *last = &history->context;
    if (last->process != block->process || last->pool != block->pool || last->path != block->path)
        find_context(history, block->process, block->pool, block->path);
    uint32_t id = pair_intern(&history->group_ids, block->stack, last->id);
    if (__builtin_expect(id == history->groups.count, 0))
        add_group(history, *block);
    return id;
}

static __attribute__((noinline)) void sample_progress(struct process_history *process) {
    while (process->next_sample_work <= process->now.work) {
        if (process->samples.count == MAX_PROGRESS_SAMPLES) {
            process->samples.count /= 2;
            for (size_t i = 0; i < process->samples.count; i++)
                process->samples.items[i] = process->samples.items[2 * i];
            process->sample_shift++;
        }
        ARRAY_PUSH(&process->samples, process->now);
        process->next_sample_work += UINT64_C(1) << process->sample_shift;
    }
}

HOT_INLINE void add_work(struct process_history *process, struct activity *activity, uint64_t count,
                         uint64_t size_bytes) {
    if (process->now.work >= process->next_sample_work)
        sample_progress(process);
    activity->last_work = process->now.work;
    activity->count += count;
    process->events++;
    process->now.work +=
        1 + MIN(size_bytes / leak_rules.bytes_per_work, leak_rules.most_extra_work);
}

HOT_INLINE void add_event(struct group *group, uint64_t work, uint64_t time_ns) {
    if (work >= group->slice_end_work)
        group_enter_slice(group, work);
    group->latest_age_ns = time_ns - group->first_ns;
}

HOT_INLINE void add_block(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct history *history = context;
    struct process_history *process = &history->processes[block->process];
    uint32_t id = group_of(history, block);
    struct group *group = group_at(history, id);
    struct block_sums *sums = &group->sums;
    add_event(group, process->now.work, block->time_ns);
    add_work(process, &sums->allocations, block->count, block->size_bytes);
    process->now.allocated_bytes += block->bytes;
    process->now.heap_bytes += block->pool == HEAP_POOL ? block->bytes : 0;
    sums->live_bytes += block->bytes;
    sums->allocated_bytes += (double)block->bytes;
    if (block->bytes != block->size_bytes)
        sums->allocated_variance += block_bytes_variance(block);
    sums->peak_bytes = MAX(sums->peak_bytes, sums->live_bytes);
    sums->largest_bytes = MAX(sums->largest_bytes, block->size_bytes);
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

// The group under which a lost block is reported. That is its own if its leader is a pool's slab,
// which names no culprit, or was not followed, as another thread's may be.
static uint32_t leading_group(struct history *history, uint32_t own, const struct block *block,
                              struct block_reach reach) {
    if (reach.reach == REACH_LOST || blame_pool(history->leaks->blame, reach.leader_stack))
        return own;
    struct block leader = {.process = block->process,
                           .pool = block->pool,
                           .stack = reach.leader_stack,
                           .path = reach.leader_path};
    uint32_t id = history_find_group(history, &leader);
    return id == NO_ID ? own : id;
}

static void add_lost_block(struct history *history, uint32_t id, const struct block *block,
                           struct block_reach reach) {
    struct group *own = group_at(history, id);
    group_remnant_bytes(own, block->time_ns)[REMNANT_LOST] += block->bytes;
    own->remnants->lost_blocks += block->count;
    own->remnants->lost_bytes += block->bytes;
    own->remnants->lost_variance += block_bytes_variance(block);

    struct group *leader = group_at(history, leading_group(history, id, block, reach));
    group_remnant_bytes(leader, block->time_ns)[REMNANT_LED] += block->bytes;
    struct remnants *remnants = leader->remnants;
    bool is_first = !has_losses(&remnants->led);
    remnants->first_loss_ns = MIN(is_first ? UINT64_MAX : remnants->first_loss_ns, block->time_ns);
    remnants->last_loss_ns = MAX(remnants->last_loss_ns, block->time_ns);
    remnants->led_variance += block_bytes_variance(block);
    struct lost_sums direct = {.blocks = block->count, .bytes = block->bytes};
    struct lost_sums indirect = {.indirect_blocks = block->count, .indirect_bytes = block->bytes};
    add_losses(&remnants->led, reach.reach == REACH_LOST ? &direct : &indirect);
}

static __attribute__((noinline)) void add_live_block(struct history *history, uint32_t id,
                                                     const struct block *block) {
    struct group *group = group_at(history, id);
    struct block_reach reach = losses_reach(history->leaks->losses, block);
    bool is_unreached = reach.reach == REACH_LOST || reach.reach == REACH_INDIRECTLY_LOST;
    group->sums.live_variance += block_bytes_variance(block);
    if (reach.reach == REACH_UNKNOWN)
        group_remnant_bytes(group, block->time_ns)[REMNANT_UNJUDGED] += block->bytes;
    else if (is_unreached)
        add_lost_block(history, id, block, reach);
    if (history->notes_keepers && block->path != ROOT_PATH)
        ARRAY_PUSH(&history->keepers, (struct keeper){block->instance, id, is_unreached});
}

HOT_INLINE void end_block(void *context, const struct block *block, const struct block_end *end) {
    struct history *history = context;
    struct process_history *process = &history->processes[block->process];
    uint32_t id = group_of(history, block);
    struct group *group = group_at(history, id);
    struct block_sums *sums = &group->sums;
    if (end->fate != BLOCK_FREED && end->fate != BLOCK_OVERWRITTEN) {
        process->has_ended &= end->fate == BLOCK_LIVE;
        if (end->fate != BLOCK_LOST_IN_EXEC)
            add_live_block(history, id, block);
        return;
    }
    add_event(group, process->now.work, end->time_ns);
    process->now.freed_bytes += block->bytes;
    process->now.heap_bytes -= block->pool == HEAP_POOL ? block->bytes : 0;
    if (!sums->freed_blocks)
        sums->first_free_work = process->now.work;
    sums->freed_blocks += block->count;
    sums->live_bytes -= block->bytes;
    // The two halves of a realloc are one event: no low point, and no place where a free belongs.
    if (end->deallocation && end->deallocation->is_realloc) {
        sums->resized_blocks += block->count;
        return;
    }
    group->floor_bytes = MIN(group->floor_bytes, sums->live_bytes);
    if (end->deallocation && history->notes_places)
        count_place(history, group, end->deallocation, block->count);
}

static void on_heap_run(void *context, const struct heap_run *run) {
    tell_heap_run(run,
                  (struct listener){context, .on_alloc = add_block, .on_block_end = end_block});
}

static void begin_span(void *context, const struct span_instance *span) {
    struct history *history = context;
    if (!adds_to_count(span->kind) && span->kind != SPAN_CARRIED)
        return;
    struct process_history *process = &history->processes[span->process];
    uint32_t id = pair_intern(&history->span_ids, span->path, span->process);
    if (id == history->spans.count)
        ARRAY_PUSH(&history->spans,
                   (struct span_activity){span->process, span->path,
                                          .instances.first_work = process->now.work});
    add_work(process, &history->spans.items[id].instances,
             adds_to_count(span->kind) && !span->is_recursion, 0);
}

static void end_process(void *context, uint32_t process, uint64_t time_ns) {
    struct history *history = context;
    history->processes[process].end_ns = time_ns;
}

static void on_earlier_free(void *context, uint32_t process) {
    struct history *history = context;
    history->processes[process].now.earlier_frees++;
}

struct listener history_listener(struct history *history) {
    return (struct listener){.context = history,
                             .on_trace_growth = note_exits,
                             .on_earlier_free = on_earlier_free,
                             .on_span_begin = begin_span,
                             .on_alloc = add_block,
                             .on_block_end = end_block,
                             .on_heap_run = on_heap_run,
                             .on_process_end = end_process};
}

void history_absorb(struct history *history, struct history *shard,
                    const struct shard_place *place) {
    for (size_t id = 0; id < history->trace->processes.count; id++) {
        if (place->roles[id] == PROCESS_OWNED) {
            history->processes[id] = shard->processes[id];
            shard->processes[id] = (struct process_history){0};
        }
    }
    uint32_t shift = (uint32_t)history->places.count - 1;
    for (size_t i = 1; i < shard->places.count; i++) {
        struct listed_place listed = shard->places.items[i];
        listed.next += listed.next ? shift : 0;
        listed.caller = place->ids.frames[listed.caller];
        ARRAY_PUSH(&history->places, listed);
    }
    size_t size_bytes = shard->catalog->stacks.count * sizeof *place->ids.stacks;
    ARRAY_PUSH(&history->absorbed,
               (struct absorbed_groups){
                   shard->groups, history->group_count,
                   memcpy(xcalloc(size_bytes, 1), place->ids.stacks, size_bytes), shift});
    history->group_count += shard->group_count;
    shard->groups = (struct packed_array){0};
    shard->group_count = 0;
}

void history_finish(struct history *history) {
    if (!history->notes_keepers)
        release_group_indexes(history);
    for (size_t i = 0; i < history->spans.count; i++) {
        struct span_activity *span = &history->spans.items[i];
        const struct span_activity *parent =
            history_span(history, span->process, history->catalog->paths.items[span->path].parent);
        if (parent && parent->unit_path != ROOT_PATH)
            span->unit_path = parent->unit_path;
        else if (span->instances.count >= leak_rules.repeating_instances)
            span->unit_path = span->path;
    }
}

const struct span_activity *history_span(const struct history *history, uint32_t process,
                                         uint32_t path) {
    uint32_t id = pair_find(&history->span_ids, path, process);
    return id == NO_ID ? NULL : &history->spans.items[id];
}
