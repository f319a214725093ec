#include "analyze/model/costs/window_table.h"

#include <sys/param.h>

// Some are spare, for the events that come just after a process's recorded end.
enum { USUAL_SLICES = 120, MOST_SLICES = 128 };

struct slice_thread {
    ARRAY(uint32_t) paths; // of its open stretches
    uint64_t since_ns;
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
                   ((uint64_t)cell.kind << 16 | (uint64_t)cell.first << 8 | cell.last);
    uint32_t index = id_map_intern(indexes, key, (uint32_t)cells->count);
    if (index < cells->count && are_alike(&cells->items[index], &cell)) {
        add_to_cell(&cells->items[index], &cell);
        return index;
    }
    ARRAY_PUSH(cells, cell);
    return (uint32_t)cells->count - 1;
}

// `latest` is the cell, plus one, that the same stack or path had last time.
static inline void add_cell(struct window_table *table, uint32_t *latest, struct slice_cell cell) {
    if (*latest && are_alike(&table->cells.items[*latest - 1], &cell))
        add_to_cell(&table->cells.items[*latest - 1], &cell);
    else
        *latest = 1 + slice_cells_add(&table->cells, &table->indexes, cell);
}

// A killed process, and a trace that is followed, last longer than was known.
static void double_slices(struct window_table *table) {
    table->slice_ns *= 2;
    for (size_t i = 0; i < table->cells.count; i++) {
        struct slice_cell *cell = &table->cells.items[i];
        if (cell->kind == CELL_TIME && cell->last % 2 == 0)
            cell->count = 0;
        cell->first /= 2;
        cell->last /= 2;
    }
}

__attribute__((noinline)) static void enter_slice(struct window_table *table, uint64_t time_ns) {
    while ((time_ns - table->start_ns) / table->slice_ns >= MOST_SLICES)
        double_slices(table);
    table->last_slice = (uint32_t)((time_ns - table->start_ns) / table->slice_ns);
    table->last_start_ns = table->start_ns + table->last_slice * table->slice_ns;
    id_map_release(&table->indexes);
}

static inline uint8_t advance(struct window_table *table, uint64_t time_ns) {
    if (time_ns >= table->last_start_ns + table->slice_ns)
        enter_slice(table, time_ns);
    return (uint8_t)table->last_slice;
}

// For a time that `advance` has passed.
static inline uint8_t slice_at(const struct window_table *table, uint64_t time_ns) {
    return (uint8_t)(time_ns >= table->last_start_ns
                         ? table->last_slice
                         : (MAX(time_ns, table->start_ns) - table->start_ns) / table->slice_ns);
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct window_table *table = context;
    uint8_t last = advance(table, end->time_ns);
    bool is_left = end->fate == BLOCK_LIVE || end->fate == BLOCK_LIVE_AT_STOP;
    add_cell(table, ARRAY_AT(&table->latest_of_stacks, block->stack),
             (struct slice_cell){block->path, block->stack, is_left ? CELL_LEFT : CELL_FREED,
                                 slice_at(table, block->time_ns), last, block->count,
                                 block->bytes});
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct window_table *table = context;
    uint8_t last = advance(table, span->end_ns);
    if (adds_to_count(span->kind))
        add_cell(table, ARRAY_AT(&table->latest_of_paths[0], span->path),
                 (struct slice_cell){span->path, ROOT_STACK, CELL_SPANS,
                                     slice_at(table, span->start_ns), last, 1, 0});
}

static void on_cpu_sample(void *context, const struct cpu_sample *sample) {
    struct window_table *table = context;
    uint8_t slice = advance(table, sample->time_ns);
    slice_cells_add(&table->cells, &table->indexes,
                    (struct slice_cell){sample->path, sample->stack, CELL_CPU, slice, slice, 0,
                                        sample->cpu_ns});
}

// Gives the thread's innermost span the time up to `time_ns`.
static inline struct slice_thread *charge(struct window_table *table, uint32_t id,
                                          uint64_t time_ns) {
    struct slice_thread *thread = ARRAY_AT(&table->threads, id);
    uint32_t path = thread->paths.count ? thread->paths.items[thread->paths.count - 1] : ROOT_PATH;
    advance(table, time_ns);
    while (path != ROOT_PATH && thread->since_ns < time_ns) {
        uint8_t slice = slice_at(table, thread->since_ns);
        uint64_t edge_ns = table->start_ns + (slice + 1U) * table->slice_ns;
        uint64_t until_ns = MIN(time_ns, edge_ns);
        add_cell(table, ARRAY_AT(&table->latest_of_paths[1], path),
                 (struct slice_cell){path, ROOT_STACK, CELL_TIME, slice, slice, until_ns == edge_ns,
                                     until_ns - thread->since_ns});
        thread->since_ns = until_ns;
    }
    thread->since_ns = MAX(thread->since_ns, time_ns);
    return thread;
}

static void on_stretch_begin(void *context, const struct span_instance *stretch) {
    struct slice_thread *thread = charge(context, stretch->thread, stretch->start_ns);
    ARRAY_PUSH(&thread->paths, stretch->path);
}

static void on_stretch_end(void *context, const struct span_instance *stretch) {
    struct slice_thread *thread = charge(context, stretch->thread, stretch->end_ns);
    thread->paths.count -= thread->paths.count > 0;
}

static void on_flush(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    charge(context, thread, start_ns)->since_ns = end_ns;
}

static void on_process_end(void *context, uint32_t process, uint64_t time_ns) {
    (void)process;
    advance(context, time_ns);
}

struct model window_table_model(struct window_table *table, const struct trace *trace) {
    uint64_t length_ns = MAX(trace_last_event_ns(trace), trace->start_ns) - trace->start_ns;
    *table = (struct window_table){trace->start_ns, length_ns / USUAL_SLICES + 1,
                                   .last_start_ns = trace->start_ns};
    return (struct model){.listener = {.context = table,
                                       .on_block_end = on_block_end,
                                       .on_span_end = on_span_end,
                                       .on_stretch_begin = on_stretch_begin,
                                       .on_stretch_end = on_stretch_end,
                                       .on_flush = on_flush,
                                       .on_cpu_sample = on_cpu_sample,
                                       .on_process_end = on_process_end}};
}

void window_table_release(struct window_table *table) {
    for (size_t i = 0; i < table->threads.count; i++)
        free(table->threads.items[i].paths.items);
    free(table->threads.items);
    free(table->cells.items);
    free(table->latest_of_stacks.items);
    free(table->latest_of_paths[0].items);
    free(table->latest_of_paths[1].items);
    id_map_release(&table->indexes);
}
