// Fills models from several parts of a trace at once, and merges them. For analysis.c.
#ifndef ANALYZE_MODEL_PARALLEL_REPLAY_H
#define ANALYZE_MODEL_PARALLEL_REPLAY_H

#include "analyze/model/analysis.h"

// None unless the models, the options and the trace all allow it.
struct trace_parts parts_for_models(const struct analysis *analysis, const struct model *models,
                                    size_t count);
// In place of replay_play. The analysis has begun a replay of the first part, with these models.
bool play_parts(struct analysis *analysis, const struct trace_parts *parts,
                const struct model *models, size_t count, struct error *error);

#endif
