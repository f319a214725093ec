// The nodes and metrics that a command line chose from a trace's statistics.
#ifndef ANALYZE_MODEL_STATS_SELECTION_H
#define ANALYZE_MODEL_STATS_SELECTION_H

#include "analyze/model/analysis.h"
#include "analyze/model/costs/cost_tree.h"
#include "analyze/model/stats/span_stats.h"

// Borrowed by the selection.
struct stats_choice {
    const char *focus; // or NULL
    uint64_t depth;
    ARRAY(uint32_t) metrics; // none chooses all
    struct stats_options options;
    bool looks_up_paths; // selection_find will be called
    const char *group;   // these two may be NULL
    const char *name;
};

struct selection {
    struct analysis *analysis;
    const struct stats_choice *choice;
    struct span_stats *stats;
    ARRAY(uint32_t) metrics; // the chosen ones that some node has
    uint32_t *levels;        // by path: 1 for a root of the selection, 2 below it...; 0 outside
    size_t path_count;
    size_t node_count;

    struct cost_table table; // these two are for looking up paths
    struct cost_tree *tree;
};

// Replays the trace, and adds to its health. Release the selection either way.
bool selection_build(struct selection *selection, struct analysis *analysis,
                     const struct stats_choice *choice, struct error *error);
void selection_release(struct selection *selection);

bool selection_wants(const struct selection *selection, uint32_t metric);

static inline bool selection_shows(const struct selection *selection, const struct series *series) {
    return series->distribution.count && selection_wants(selection, series->metric);
}

// Sets, by path, the nodes that 'a > b' names, as in --focus. False if there is none.
bool selection_find(const struct selection *selection, const char *text, bool *is_named);
// Why the machine refused the metric, or NULL.
const char *selection_refusal(const struct selection *selection, uint32_t metric);

#endif
