// The costs of a replay by steps of time, from which those of any run of steps can be added up
// without another replay. Its size follows the distinct sites, not the events.
#ifndef ANALYZE_MODEL_COSTS_WINDOW_TABLE_H
#define ANALYZE_MODEL_COSTS_WINDOW_TABLE_H

#include "analyze/model/analysis.h"

enum cell_kind {
    CELL_FREED, // blocks from the step `first` that went in the step `last`, and their bytes
    CELL_LEFT,  // likewise, but they were never freed: their process or the trace ended then
    CELL_SPANS, // instances that began in `first` and ended in `last`
    CELL_TIME,  // self time in one step; `count` of it is in the step's last nanosecond
    CELL_CPU,   // sampled time in one step
};

// Several cells may have the same first five fields.
struct slice_cell {
    uint32_t path;
    uint32_t stack; // ROOT_STACK for spans and their time
    uint16_t kind;
    uint16_t first, last;
    uint64_t count;
    uint64_t amount; // bytes or nanoseconds
};

typedef ARRAY(struct slice_cell) slice_cells;

// A run has about 120 slices, each of up to so many steps.
enum { MOST_STEPS_A_SLICE = 64 };

// Step N is the `step_ns` from `start_ns + N * step_ns` on.
struct window_table {
    uint64_t start_ns, step_ns;
    uint32_t steps_a_slice; // a power of two, which falls if the cells get too many
    uint32_t last_step;
    slice_cells cells;

    uint64_t last_start_ns, next_start_ns; // the rest is private: the edges of the last step
    struct id_map indexes;                 // of the cells that this step has touched
    ARRAY(struct stack_sums) stacks;       // these two: what began and ended in this step,
    ARRAY(struct path_sums) paths;         // and is in no cell yet
    ARRAY(uint32_t) used_stacks, used_paths;
    ARRAY(struct slice_thread) threads;
};

struct model window_table_model(struct window_table *table, const struct trace *trace,
                                uint32_t steps_a_slice);
void window_table_release(struct window_table *table);

// The cell as it is when each so many steps are one.
struct slice_cell join_steps(struct slice_cell cell, uint32_t step_count);
// Adds the cell to a like one that `indexes` knows of, or else to the array. Returns its index.
uint32_t slice_cells_add(slice_cells *cells, struct id_map *indexes, struct slice_cell cell);

#endif
