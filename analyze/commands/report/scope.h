// One choice of the page's process menu, which is all processes or one: its models, and the
// functions that write them. page/data.d.ts describes what they write.
#ifndef ANALYZE_COMMANDS_REPORT_SCOPE_H
#define ANALYZE_COMMANDS_REPORT_SCOPE_H

#include "analyze/commands/report/lanes.h"
#include "analyze/commands/report/pruned_tree.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/model/heap_curve/timeline.h"
#include "analyze/model/leaks/leaks.h"
#include "analyze/model/scans/holders.h"
#include "analyze/model/stats/span_stats.h"
#include "analyze/present/health.h"

// A trace, and how its stacks are read.
struct report_input {
    struct analysis *analysis;
    struct blame *blame;
    struct site_namer namer;
    bool keeps_all_frames;
    struct health health; // of all scopes so far
};

// How much of the page a scope may take.
struct scope_budget {
    size_t tree_bytes; // of all its trees together
    size_t detailed_spans;
    size_t findings;
    size_t holders;
};

struct scope {
    struct report_input *input;
    uint32_t pid; // 0 for all processes
    struct cost_table table;
    struct timeline *timeline;
    struct span_stats *stats;
    struct holders *holders;
    struct resident_gaps gaps;

    // The caller sets the rest before it is written. The scope owns the first.
    struct leaks *leaks;
    const struct scope *baseline; // only its input and its table; or NULL
    struct page_labels *labels;
    struct scope_budget budget;
};

typedef ARRAY(struct model) model_list;

// Adds to `models` those that the next replay must fill.
struct scope *scope_create(struct report_input *input, uint32_t pid, model_list *models);
void scope_destroy(struct scope *scope);

// Writes one object. The scope of all processes must be the first.
void write_scope(struct json *json, const char *key, const struct scope *scope);
// Into an open object: the trace's health and totals.
void json_input_totals(struct json *json, struct report_input *input);

void json_scope_findings(struct json *json, const struct scope *scope);
void json_scope_heap(struct json *json, const struct scope *scope);
void json_scope_holders(struct json *json, const struct scope *scope);
// Of the first spans of the top-down tree by span.
void json_span_details(struct json *json, const struct scope *scope,
                       const struct pruned_tree *spans);

#endif
