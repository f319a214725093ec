#include "analyze/model/spans/task_lives.h"

#include <sys/param.h>

// While it is not known which tasks stay, their waits may take 16 MiB.
enum { MOST_HELD_WAITS = 1 << 20, FIRST_SHORTEST_WAIT_NS = 1000 };

struct open_task {
    task_waits waits;
    uint64_t waiting_since_ns;
    uint32_t threads; // that are in it
};

static size_t drop_waits_below(task_waits *waits, uint64_t shortest_ns) {
    size_t kept = 0;
    for (size_t i = 0; i < waits->count; i++)
        if (waits->items[i].end_ns - waits->items[i].start_ns >= shortest_ns)
            waits->items[kept++] = waits->items[i];
    return waits->count = kept;
}

static void limit_waits(struct task_lives *tasks, size_t most) {
    while (tasks->wait_count > most && tasks->shortest_wait_ns < UINT64_MAX) {
        uint64_t shortest_ns = tasks->shortest_wait_ns =
            saturating_sum(tasks->shortest_wait_ns, tasks->shortest_wait_ns)
                ?: FIRST_SHORTEST_WAIT_NS;
        tasks->wait_count = 0;
        for (size_t i = 0; i < tasks->open.count; i++)
            tasks->wait_count += drop_waits_below(&tasks->open.items[i].waits, shortest_ns);
        for (size_t i = 0; i < tasks->lives.count; i++)
            tasks->wait_count += drop_waits_below(&tasks->lives.items[i].waits, shortest_ns);
    }
}

static void end_wait(struct task_lives *tasks, struct open_task *task, uint64_t time_ns) {
    if (time_ns - task->waiting_since_ns < MAX(tasks->shortest_wait_ns, 1))
        return;
    ARRAY_PUSH(&task->waits, (struct task_wait){task->waiting_since_ns, time_ns});
    tasks->wait_count++;
    limit_waits(tasks, MAX(MOST_HELD_WAITS, tasks->most_waits));
}

static void on_span_begin(void *context, const struct span_instance *span) {
    struct task_lives *tasks = context;
    if (span->kind == SPAN_TASK)
        *ARRAY_AT(&tasks->open, span->slot) =
            (struct open_task){.waiting_since_ns = span->start_ns};
}

static void on_stretch_begin(void *context, const struct span_instance *stretch) {
    struct task_lives *tasks = context;
    if (stretch->kind == SPAN_TASK && !tasks->open.items[stretch->slot].threads++)
        end_wait(tasks, &tasks->open.items[stretch->slot], stretch->start_ns);
}

static void on_stretch_end(void *context, const struct span_instance *stretch) {
    struct task_lives *tasks = context;
    if (stretch->kind == SPAN_TASK && !--tasks->open.items[stretch->slot].threads)
        tasks->open.items[stretch->slot].waiting_since_ns = stretch->end_ns;
}

static void release_life(struct task_life *life) {
    free(life->event.label);
    free(life->event.counters.items);
    free(life->waits.items);
}

static void give_up(struct task_lives *tasks, struct task_life *life) {
    tasks->wait_count -= life->waits.count;
    if (!tasks->merges_rest)
        return release_life(life);
    struct span_event *part = &life->event;
    uint32_t index = id_map_intern(&tasks->merged_indexes, id_pair(part->thread, part->path),
                                   (uint32_t)tasks->merged.count);
    if (index == tasks->merged.count)
        ARRAY_PUSH(
            &tasks->merged,
            (struct task_life){.event = {part->start_ns, .path = part->path, part->name,
                                         part->thread, .kind = SPAN_TASK, .is_merged = true}});
    struct task_life *sum = &tasks->merged.items[index];
    sum->event.start_ns = MIN(sum->event.start_ns, part->start_ns);
    sum->event.end_ns = MAX(sum->event.end_ns, part->end_ns);
    add_saturating(&sum->time_ns, life->time_ns);
    span_event_absorb(&sum->event, part, &tasks->counter_indexes, index);
    free(life->waits.items);
}

static int compare_starts(const void *left, const void *right) {
    const struct span_event *a = &((const struct task_life *)left)->event;
    const struct span_event *b = &((const struct task_life *)right)->event;
    return compare_numbers(a->start_ns, b->start_ns) ?: compare_numbers(b->end_ns, a->end_ns);
}

static int compare_latencies(const void *left, const void *right) {
    const struct span_event *a = &((const struct task_life *)left)->event;
    const struct span_event *b = &((const struct task_life *)right)->event;
    return compare_numbers(b->end_ns - b->start_ns, a->end_ns - a->start_ns)
               ?: compare_starts(left, right);
}

static void keep_longest(struct task_lives *tasks) {
    ARRAY_SORT(&tasks->lives, compare_latencies);
    while (tasks->lives.count > tasks->limit)
        give_up(tasks, &tasks->lives.items[--tasks->lives.count]);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct task_lives *tasks = context;
    if (span->kind != SPAN_TASK)
        return;
    struct open_task *task = &tasks->open.items[span->slot];
    end_wait(tasks, task, span->end_ns);
    struct task_life life = {{.parent = NO_ID}, span->total.time_ns, task->waits};
    *task = (struct open_task){0};
    span_event_keep(&life.event, span, tasks->merges_rest);
    // Once some were given up, the first `limit` are in order.
    bool is_short = tasks->task_count++ >= 2 * tasks->limit &&
                    compare_latencies(&life, &tasks->lives.items[tasks->limit - 1]) > 0;
    if (is_short)
        return give_up(tasks, &life);
    ARRAY_PUSH(&tasks->lives, life);
    if (tasks->lives.count == 2 * tasks->limit)
        keep_longest(tasks);
}

static void finish(void *context) {
    struct task_lives *tasks = context;
    keep_longest(tasks);
    limit_waits(tasks, tasks->most_waits);
    for (size_t i = 0; i < tasks->merged.count; i++)
        ARRAY_PUSH(&tasks->lives, tasks->merged.items[i]);
    ARRAY_SORT(&tasks->lives, compare_starts);
}

struct model task_lives_model(struct task_lives *tasks) {
    tasks->limit = tasks->limit ?: 1;
    return (struct model){{.context = tasks,
                           .on_span_begin = on_span_begin,
                           .on_span_end = on_span_end,
                           .on_stretch_begin = on_stretch_begin,
                           .on_stretch_end = on_stretch_end},
                          .finish = finish};
}

void task_lives_release(struct task_lives *tasks) {
    for (size_t i = 0; i < tasks->lives.count; i++)
        release_life(&tasks->lives.items[i]);
    free(tasks->lives.items);
    free(tasks->open.items);
    free(tasks->merged.items);
    id_map_release(&tasks->merged_indexes);
    id_map_release(&tasks->counter_indexes);
}
