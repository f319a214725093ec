// Fills models from several shards of a trace at once, and merges them. For analysis.c.
#ifndef ANALYZE_MODEL_PARALLEL_REPLAY_H
#define ANALYZE_MODEL_PARALLEL_REPLAY_H

#include "analyze/model/analysis.h"

// None unless the models, the options and the trace all allow it.
struct trace_shards shards_for_models(const struct analysis *analysis, const struct model *models,
                                      size_t count);
// In place of replay_play. The analysis has begun a replay of the first shard, with these models.
bool play_shards(struct analysis *analysis, const struct trace_shards *shards,
                 const struct model *models, size_t count, struct error *error);

#endif
