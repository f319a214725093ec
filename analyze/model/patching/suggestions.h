// Functions that are worth making spans of, for a trace that has none: those into which the
// program's work first divides.
#ifndef ANALYZE_MODEL_PATCHING_SUGGESTIONS_H
#define ANALYZE_MODEL_PATCHING_SUGGESTIONS_H

#include "analyze/model/costs/cost_tree.h"

enum { MOST_SUGGESTIONS = 3 };

struct suggested_spans {
    const char *names[MOST_SUGGESTIONS]; // the heaviest first; they live as long as the analysis
    size_t count;
};

// `tree` is by stack, and `metric` weighs the work.
struct suggested_spans suggest_spans(struct analysis *analysis, const struct cost_tree *tree,
                                     enum metric metric);

#endif
