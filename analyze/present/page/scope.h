// What the page shows at one time: all processes or one, and the heap or another pool. These are
// its models, and the functions that write them. web/data.d.ts describes what they write.
#ifndef ANALYZE_PRESENT_PAGE_SCOPE_H
#define ANALYZE_PRESENT_PAGE_SCOPE_H

#include "analyze/model/costs/focus.h"
#include "analyze/model/costs/outline.h"
#include "analyze/model/costs/top_sites.h"
#include "analyze/model/costs/window_table.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/model/heap_curve/timeline.h"
#include "analyze/model/leaks/leaks.h"
#include "analyze/model/scans/holders.h"
#include "analyze/model/stats/span_stats.h"
#include "analyze/present/health.h"
#include "analyze/present/page/compared_trees.h"

// A trace, and how its stacks are read.
struct report_input {
    struct analysis *analysis;
    struct blame *blame;
    struct site_namer namer;
    bool keeps_all_frames;
    bool shows_source;
    struct health health; // of all scopes so far
};

// How much of the page a scope may take.
struct scope_budget {
    size_t tree_bytes; // of all its trees together
    size_t detailed_spans;
    size_t findings;
    size_t holders;
    size_t sites;
};

enum direction { TOP_DOWN, BOTTOM_UP, DIRECTIONS };
enum { TREE_KINDS = BY_BOTH + 1 };

extern const char *const tree_keys[TREE_KINDS];

struct scope_trees {
    struct tree_pair own;           // each side's top-down tree, as it is alone
    struct compared_trees compared; // with a baseline
    struct tree_pair shown[DIRECTIONS];
    struct focus wholes[SIDES];
};

struct scope {
    struct report_input *input;
    uint32_t pid; // 0 for all processes
    struct cost_table table;
    struct timeline *timeline;
    struct span_stats *stats;
    struct holders *holders;
    struct resident_gaps gaps;
    struct scope_trees trees[TREE_KINDS]; // see scope_trees
    struct top_sites lines;               // see scope_lines
    uint32_t *lines_of_stacks;
    struct place_finder *place_finder; // once its slices have been written

    // The caller sets the rest before it is written. The scope owns the first.
    struct leaks *leaks;
    const struct window_table *slices; // or NULL
    const struct scope *baseline;      // only its input and its table; or NULL
    struct page_labels *labels;
    struct scope_budget budget;
};

// Adds to `models` those that the next replay must fill.
struct scope *scope_create(struct report_input *input, uint32_t pid, size_t heap_points,
                           model_list *models);
void scope_destroy(struct scope *scope);

// These two build what they give when it is first asked for.
const struct scope_trees *scope_trees(struct scope *scope, enum tree_kind kind);
const struct top_sites *scope_lines(struct scope *scope);
// Gives the memory of those two back.
void scope_forget(struct scope *scope);

// Writes one object. The scope of all processes must be the first.
void write_scope(struct json *json, const char *key, struct scope *scope);
// Into an open object: the trace's health and totals.
void json_input_totals(struct json *json, struct report_input *input);

// Each of the rest writes into an open object.
void json_scope_findings(struct json *json, const struct scope *scope);
void json_scope_heap(struct json *json, const struct scope *scope);
void json_scope_holders(struct json *json, const struct scope *scope);
// The rows of a tree of holders or of callers.
void json_outline_rows(struct json *json, const char *key, const struct cost_tree *tree,
                       const struct outline *outline);
// One object, for an array.
void json_span_details(struct json *json, const struct scope *scope, uint32_t path);

typedef ARRAY(struct ranked) site_choice; // its ids index scope_lines

// The weightiest lines, and those of the suspects; or else only those of `function`.
site_choice choose_sites(struct scope *scope, const char *function);
// One object, for an array. Without a function it is the sum of other sites.
void json_site_costs(struct json *json, const struct top_site *site);
// With their source, if the input shows that.
void json_sites(struct json *json, struct scope *scope, const site_choice *sites);
void json_scope_slices(struct json *json, struct scope *scope, const site_choice *sites);
void place_finder_destroy(struct place_finder *finder);
// It replays the trace. Writes `fragmentation`, or `no_fragmentation` with the reason.
void json_fragmentation(struct json *json, const struct report_input *input);

#endif
