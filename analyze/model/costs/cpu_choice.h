// Which metric gives time by function, and what to say when a trace has none.
#ifndef ANALYZE_MODEL_COSTS_CPU_CHOICE_H
#define ANALYZE_MODEL_COSTS_CPU_CHOICE_H

#include "analyze/model/costs/cost_tree.h"

static inline bool has_cpu_samples(const struct analysis *analysis) {
    return analysis->result->cpu.requested_hz != 0;
}

// After the replay. A tree of functions has no wall time, so there `time` becomes `cpu`. Fails if
// the tree cannot have the metric; `option` starts the message.
bool fit_metric(const struct analysis *analysis, bool has_spans, enum tree_kind kind,
                const char *option, enum metric *metric, struct error *error);

#endif
