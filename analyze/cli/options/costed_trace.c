#include "analyze/cli/options/costed_trace.h"

bool costed_trace_open(struct costed_trace *trace, const struct arguments *arguments,
                       const char *path, const struct stats_options *instances,
                       struct error *error) {
    *trace = (struct costed_trace){.analysis = open_trace(arguments, path, error)};
    if (!trace->analysis)
        return false;
    trace->blame = open_blame(arguments, trace->analysis);
    bool keeps_latency =
        trace->analysis->trace->has_tasks || (instances && instances->keeps_latency);
    trace->stats = span_stats_create(&(struct stats_options){.keeps_latency = keeps_latency});
    if (!BUILD_MODELS(trace->analysis, error, cost_table_model(&trace->table),
                      instances ? span_stats_model(trace->stats) : NO_MODEL))
        return false;
    span_stats_warn_of_carrying(trace->stats, &trace->analysis->health);
    return true;
}

void costed_trace_close(struct costed_trace *trace) {
    for (size_t kind = 0; kind < COUNT_OF(trace->trees); kind++)
        cost_tree_destroy(trace->trees[kind]);
    cost_table_release(&trace->table);
    span_stats_destroy(trace->stats);
    blame_destroy(trace->blame);
    analysis_close(trace->analysis);
}

const struct cost_tree *costed_trace_tree(struct costed_trace *trace, enum tree_kind kind) {
    struct tree_settings settings = {.kind = kind, .blame = trace->blame, .hides_wrappers = true};
    if (!trace->trees[kind])
        trace->trees[kind] = cost_tree_build(trace->analysis, &trace->table, &settings);
    return trace->trees[kind];
}
