#include "analyze/commands/export/export.h"

#include "analyze/cli/options/trace_options.h"

bool export_costs(const struct export_job *job, struct cost_table *table, struct error *error) {
    struct listener listener = cost_table_listener(table);
    if (!analysis_replay(job->analysis, &listener, 1, error))
        return false;
    cost_table_finish(table);
    return true;
}

void collect_written_warnings(const struct analysis *analysis, struct caveats *caveats) {
    collect_caveats(analysis, caveats);
    if (caveats->sample_interval_bytes)
        caveats_add(caveats, "the trace was sampled, so heap numbers are estimates");
}
