// A whole trace added up as trees of spans and of the user's own functions, for the commands that
// judge or compare traces.
#ifndef ANALYZE_CLI_OPTIONS_COSTED_TRACE_H
#define ANALYZE_CLI_OPTIONS_COSTED_TRACE_H

#include "analyze/cli/options/trace_options.h"
#include "analyze/model/costs/cost_tree.h"
#include "analyze/model/stats/span_stats.h"

struct costed_trace {
    struct analysis *analysis;
    struct blame *blame;
    struct cost_table table;
    struct span_stats *stats;             // empty if `instances` was NULL
    struct cost_tree *trees[BY_BOTH + 1]; // private
};

// Applies `trace_options` and `blame_options`. Close it whether or not this succeeds.
bool costed_trace_open(struct costed_trace *trace, const struct arguments *arguments,
                       const char *path, const struct stats_options *instances,
                       struct error *error);
void costed_trace_close(struct costed_trace *trace);
// Built when it is first asked for. Allocator wrappers are left out, like the libraries' frames.
const struct cost_tree *costed_trace_tree(struct costed_trace *trace, enum tree_kind kind);

#endif
