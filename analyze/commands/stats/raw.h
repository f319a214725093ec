// `stats --raw`: every sample's path and values, grouped by the outermost instance around it. The
// samples of an instance that is still open wait in a temporary file, so memory stays bounded.
#ifndef ANALYZE_COMMANDS_STATS_RAW_H
#define ANALYZE_COMMANDS_STATS_RAW_H

#include "analyze/model/stats/selection.h"

#include <stdio.h>

// Replays the trace again. Write errors stay in `out`.
bool write_raw_samples(const struct selection *selection, FILE *out, struct error *error);

#endif
