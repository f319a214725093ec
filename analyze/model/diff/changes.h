// The changes between two runs that are no chance, the worst first.
#ifndef ANALYZE_MODEL_DIFF_CHANGES_H
#define ANALYZE_MODEL_DIFF_CHANGES_H

#include "analyze/model/diff/observation.h"

struct change {
    struct observation seen; // it owns its function's name
    bool is_minor;           // it is under a hundredth of what the largest span or function has
};

// All zero is none.
struct changes {
    ARRAY(struct change) all;
};

// Adds those of each span or function. With `is_of_whole_trace`, that of the trace instead.
void changes_collect(struct changes *changes, const struct run_pair *pair,
                     const struct quantity *quantity, bool is_of_whole_trace);
// What got worse by the greatest share comes first, minor changes after the others, and what got
// better last.
void changes_sort(struct changes *changes);
void changes_release(struct changes *changes);

#endif
