// The tree of the chosen processes, cut down to a number of rows. Like ones share a row.
#ifndef ANALYZE_MODEL_PROCESS_ROWS_H
#define ANALYZE_MODEL_PROCESS_ROWS_H

#include "analyze/model/analysis.h"

struct process_row {
    uint32_t process; // the first of those that it stands for
    uint32_t count;
    uint32_t depth;
    uint64_t duration_ns;      // the greatest
    struct heap_totals totals; // the greatest peak, and the sums of what was allocated and is live
};

typedef ARRAY(struct process_row) process_rows;

// In depth-first order: the first process, and the rows with the greatest peaks. With a limit of
// UINT64_MAX each process has its own.
process_rows arrange_processes(const struct analysis *analysis, uint64_t limit);

uint64_t process_duration_ns(const struct trace *trace, const struct trace_process *process,
                             const struct process_result *result);

#endif
