#include "analyze/model/costs/window_table.h"

#include <sys/param.h>

// Some are spare, for the events that come just after a process's recorded end.
enum { USUAL_SLICES = 120, MOST_SLICES = 128 };
// So many take 64 MiB, and a few hundredths of a second to add up.
enum { MOST_CELLS_OF_STEPS = 2 << 20 };

struct slice_thread {
    uint32_t path; // of its innermost stretch
    ARRAY(uint32_t) outer_paths;
    uint64_t since_ns;
};

struct stack_sums {
    uint32_t path; // blocks of any other go to a cell at once
    uint64_t count, bytes;
};

struct path_sums {
    uint64_t time_ns, count;
};

static inline bool are_alike(const struct slice_cell *a, const struct slice_cell *b) {
    return a->path == b->path && a->stack == b->stack && a->kind == b->kind &&
           a->first == b->first && a->last == b->last;
}

static inline void add_to_cell(struct slice_cell *sum, const struct slice_cell *part) {
    sum->count += part->count;
    add_saturating(&sum->amount, part->amount);
}

uint32_t slice_cells_add(slice_cells *cells, struct id_map *indexes, struct slice_cell cell) {
    uint64_t key = id_pair(cell.path, cell.stack) * UINT64_C(0x9e3779b97f4a7c15) +
                   ((uint64_t)cell.kind << 32 | (uint64_t)cell.first << 16 | cell.last);
    uint32_t index = id_map_intern(indexes, key, (uint32_t)cells->count);
    if (index < cells->count && are_alike(&cells->items[index], &cell)) {
        add_to_cell(&cells->items[index], &cell);
        return index;
    }
    ARRAY_PUSH(cells, cell);
    return (uint32_t)cells->count - 1;
}

static void add_cell(struct window_table *table, struct slice_cell cell) {
    slice_cells_add(&table->cells, &table->indexes, cell);
}

static void close_step(void *context) {
    struct window_table *table = context;
    uint16_t step = (uint16_t)table->last_step;
    for (size_t i = 0; i < table->used_stacks.count; i++) {
        uint32_t stack = table->used_stacks.items[i];
        struct stack_sums *sums = &table->stacks.items[stack];
        add_cell(table, (struct slice_cell){sums->path, stack, CELL_FREED, step, step, sums->count,
                                            sums->bytes});
        *sums = (struct stack_sums){0};
    }
    for (size_t i = 0; i < table->used_paths.count; i++) {
        uint32_t path = table->used_paths.items[i];
        struct path_sums *sums = &table->paths.items[path];
        if (sums->count)
            add_cell(table,
                     (struct slice_cell){path, ROOT_STACK, CELL_SPANS, step, step, sums->count, 0});
        if (sums->time_ns)
            add_cell(table, (struct slice_cell){path, ROOT_STACK, CELL_TIME, step, step, 0,
                                                sums->time_ns});
        *sums = (struct path_sums){0};
    }
    table->used_stacks.count = table->used_paths.count = 0;
}

struct slice_cell join_steps(struct slice_cell cell, uint32_t step_count) {
    if (cell.kind == CELL_TIME && (cell.last + 1U) % step_count)
        cell.count = 0;
    cell.first /= step_count;
    cell.last /= step_count;
    return cell;
}

static void double_steps(struct window_table *table) {
    size_t count = table->cells.count;
    table->step_ns *= 2;
    table->cells.count = 0;
    for (size_t i = 0, newest = 0; i < count; i++) {
        struct slice_cell cell = join_steps(table->cells.items[i], 2);
        if (!i || cell.last > newest)
            id_map_release(&table->indexes);
        newest = MAX(newest, cell.last);
        add_cell(table, cell);
    }
}

__attribute__((noinline)) static void enter_step(struct window_table *table, uint64_t time_ns) {
    close_step(table);
    for (; table->cells.count > MOST_CELLS_OF_STEPS && table->steps_a_slice > 1;
         table->steps_a_slice /= 2)
        double_steps(table);
    // A killed process, and a trace that is followed, last longer than was known.
    while ((time_ns - table->start_ns) / table->step_ns / table->steps_a_slice >= MOST_SLICES)
        double_steps(table);
    table->last_step = (uint32_t)((time_ns - table->start_ns) / table->step_ns);
    table->last_start_ns = table->start_ns + table->last_step * table->step_ns;
    table->next_start_ns = table->last_start_ns + table->step_ns;
    id_map_release(&table->indexes);
}

static inline uint16_t advance(struct window_table *table, uint64_t time_ns) {
    if (time_ns >= table->next_start_ns)
        enter_step(table, time_ns);
    return (uint16_t)table->last_step;
}

// For a time that `advance` has passed.
static inline uint16_t step_at(const struct window_table *table, uint64_t time_ns) {
    return (uint16_t)(time_ns >= table->last_start_ns
                          ? table->last_step
                          : (MAX(time_ns, table->start_ns) - table->start_ns) / table->step_ns);
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct window_table *table = context;
    uint16_t last = advance(table, end->time_ns);
    bool is_left = end->fate == BLOCK_LIVE || end->fate == BLOCK_LIVE_AT_STOP;
    struct stack_sums *sums = ARRAY_AT(&table->stacks, block->stack);
    if (is_left || block->time_ns < table->last_start_ns || !block->count ||
        (sums->count && sums->path != block->path))
        return add_cell(table, (struct slice_cell){block->path, block->stack,
                                                   is_left ? CELL_LEFT : CELL_FREED,
                                                   step_at(table, block->time_ns), last,
                                                   block->count, block->bytes});
    if (!sums->count)
        ARRAY_PUSH(&table->used_stacks, block->stack);
    *sums = (struct stack_sums){block->path, sums->count + block->count,
                                saturating_sum(sums->bytes, block->bytes)};
}

// The caller must add to them.
static inline struct path_sums *sums_of_path(struct window_table *table, uint32_t path) {
    struct path_sums *sums = ARRAY_AT(&table->paths, path);
    if (!(sums->time_ns | sums->count))
        ARRAY_PUSH(&table->used_paths, path);
    return sums;
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct window_table *table = context;
    uint16_t last = advance(table, span->end_ns);
    if (!adds_to_count(span->kind))
        return;
    if (span->start_ns >= table->last_start_ns)
        sums_of_path(table, span->path)->count++;
    else
        add_cell(table, (struct slice_cell){span->path, ROOT_STACK, CELL_SPANS,
                                            step_at(table, span->start_ns), last, 1, 0});
}

static void on_cpu_sample(void *context, const struct cpu_sample *sample) {
    struct window_table *table = context;
    uint16_t step = advance(table, sample->time_ns);
    add_cell(table, (struct slice_cell){sample->path, sample->stack, CELL_CPU, step, step, 0,
                                        sample->cpu_ns});
}

__attribute__((noinline)) static void
charge_past_steps(struct window_table *table, struct slice_thread *thread, uint64_t time_ns) {
    while (thread->since_ns < MIN(time_ns, table->last_start_ns)) {
        uint16_t step = step_at(table, thread->since_ns);
        uint64_t edge_ns = table->start_ns + (step + 1U) * table->step_ns;
        uint64_t until_ns = MIN(time_ns, edge_ns);
        add_cell(table, (struct slice_cell){thread->path, ROOT_STACK, CELL_TIME, step, step,
                                            until_ns == edge_ns, until_ns - thread->since_ns});
        thread->since_ns = until_ns;
    }
}

// Gives the thread's innermost span the time up to `time_ns`.
static inline struct slice_thread *charge(struct window_table *table, uint32_t id,
                                          uint64_t time_ns) {
    struct slice_thread *thread = ARRAY_AT(&table->threads, id);
    advance(table, time_ns);
    if (thread->path != ROOT_PATH && thread->since_ns < table->last_start_ns)
        charge_past_steps(table, thread, time_ns);
    if (thread->path != ROOT_PATH && thread->since_ns < time_ns)
        sums_of_path(table, thread->path)->time_ns += time_ns - thread->since_ns;
    thread->since_ns = MAX(thread->since_ns, time_ns);
    return thread;
}

static void on_stretch_begin(void *context, const struct span_instance *stretch) {
    struct slice_thread *thread = charge(context, stretch->thread, stretch->start_ns);
    ARRAY_PUSH(&thread->outer_paths, thread->path);
    thread->path = stretch->path;
}

static void on_stretch_end(void *context, const struct span_instance *stretch) {
    struct slice_thread *thread = charge(context, stretch->thread, stretch->end_ns);
    if (thread->outer_paths.count)
        thread->path = thread->outer_paths.items[--thread->outer_paths.count];
}

static void on_flush(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    charge(context, thread, start_ns)->since_ns = end_ns;
}

static void on_process_end(void *context, uint32_t process, uint64_t time_ns) {
    (void)process;
    advance(context, time_ns);
}

struct model window_table_model(struct window_table *table, const struct trace *trace,
                                uint32_t steps_a_slice) {
    uint64_t length_ns = MAX(trace_last_event_ns(trace), trace->start_ns) - trace->start_ns;
    uint64_t step_ns = length_ns / USUAL_SLICES / steps_a_slice + 1;
    *table = (struct window_table){trace->start_ns, step_ns, steps_a_slice,
                                   .last_start_ns = trace->start_ns, trace->start_ns + step_ns};
    return (struct model){.listener = {.context = table,
                                       .on_block_end = on_block_end,
                                       .on_span_end = on_span_end,
                                       .on_stretch_begin = on_stretch_begin,
                                       .on_stretch_end = on_stretch_end,
                                       .on_flush = on_flush,
                                       .on_cpu_sample = on_cpu_sample,
                                       .on_process_end = on_process_end,
                                       .can_be_relayed = true},
                          .finish = close_step};
}

void window_table_release(struct window_table *table) {
    for (size_t i = 0; i < table->threads.count; i++)
        free(table->threads.items[i].outer_paths.items);
    free(table->threads.items);
    free(table->cells.items);
    free(table->stacks.items);
    free(table->paths.items);
    free(table->used_stacks.items);
    free(table->used_paths.items);
    id_map_release(&table->indexes);
}
