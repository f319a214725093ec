// The costs of a replay by slices of time, from which those of any run of slices can be added up
// without another replay. Its size follows the distinct sites, not the events.
#ifndef ANALYZE_MODEL_COSTS_WINDOW_TABLE_H
#define ANALYZE_MODEL_COSTS_WINDOW_TABLE_H

#include "analyze/model/analysis.h"

enum cell_kind {
    CELL_FREED, // blocks from the slice `first` that went in the slice `last`, and their bytes
    CELL_LEFT,  // likewise, but they were never freed: their process or the trace ended then
    CELL_SPANS, // instances that began in `first` and ended in `last`
    CELL_TIME,  // self time in one slice; `count` of it is in the slice's last nanosecond
    CELL_CPU,   // sampled time in one slice
};

// Several cells may have the same first five fields.
struct slice_cell {
    uint32_t path;
    uint32_t stack; // ROOT_STACK for spans and their time
    uint8_t kind;
    uint8_t first, last;
    uint64_t count;
    uint64_t amount; // bytes or nanoseconds
};

typedef ARRAY(struct slice_cell) slice_cells;

// Slice N is the `slice_ns` from `start_ns + N * slice_ns` on.
struct window_table {
    uint64_t start_ns, slice_ns;
    uint32_t last_slice;
    slice_cells cells;

    uint64_t last_start_ns; // the rest is private: of the last slice
    struct id_map indexes;  // of the cells that this slice has touched
    ARRAY(uint32_t) latest_of_stacks, latest_of_paths[2];
    ARRAY(struct slice_thread) threads;
};

struct model window_table_model(struct window_table *table, const struct trace *trace);
void window_table_release(struct window_table *table);

// Adds the cell to a like one that `indexes` knows of, or else to the array. Returns its index.
uint32_t slice_cells_add(slice_cells *cells, struct id_map *indexes, struct slice_cell cell);

#endif
