// One choice of the page's process menu, which is all processes or one: the models of one replay,
// and the functions that write them. page/data.d.ts describes what they write.
#ifndef ANALYZE_COMMANDS_REPORT_SCOPE_H
#define ANALYZE_COMMANDS_REPORT_SCOPE_H

#include "analyze/commands/report/lanes.h"
#include "analyze/commands/report/pruned_tree.h"
#include "analyze/model/heap_curve/timeline.h"
#include "analyze/model/leaks/leaks.h"
#include "analyze/model/stats/span_stats.h"
#include "analyze/present/health.h"

// A trace, and how its stacks are read.
struct report_input {
    struct analysis *analysis;
    struct blame *blame;
    bool keeps_all_frames;
    struct cost_table table; // of the latest replay
    struct health health;    // of all replays so far
};

// How much of the page a scope may take.
struct scope_budget {
    size_t tree_bytes; // of all its trees together
    size_t heap_points;
    size_t detailed_spans;
    size_t findings;
};

struct scope {
    struct report_input *input;
    struct report_input *baseline; // replayed already; or NULL
    struct page_labels *labels;
    struct scope_budget budget;
    struct lanes *lanes; // to fill in the same replay; or NULL

    struct timeline *timeline; // the rest is set by write_scope, for the writers below
    struct leaks *leaks;
    struct span_stats *stats;
};

// Replays what the analysis's options choose, and writes one object.
bool write_scope(struct json *json, const char *key, struct scope *scope, struct error *error);
// Into an open object: the trace's health and totals.
void json_input_totals(struct json *json, struct report_input *input);

void json_scope_findings(struct json *json, const struct scope *scope);
void json_scope_heap(struct json *json, const struct scope *scope);
// Of the first spans of the top-down tree by span.
void json_span_details(struct json *json, const struct scope *scope,
                       const struct pruned_tree *spans);

#endif
