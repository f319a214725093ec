// What `graph`, `flat` and `bottom-up` share: their options, and the way from a trace to a focused
// top-down tree.
#ifndef ANALYZE_CLI_OPTIONS_COST_VIEW_H
#define ANALYZE_CLI_OPTIONS_COST_VIEW_H

#include "analyze/cli/options/trace_options.h"
#include "analyze/model/costs/focus.h"
#include "analyze/model/costs/outline.h"

// --by, --sort, --top, --depth, --search, --focus, --frames, --lines, --all, --at, --from, --to
extern const struct option_spec cost_options[];

struct cost_view {
    const struct arguments *arguments;
    struct analysis *analysis;
    struct blame *blame; // NULL when all frames are shown
    struct cost_table table;
    struct cost_tree *tree;
    struct focus focus;
    struct sort_key sort;
    const char *search; // or NULL
    uint64_t top;       // these two are NO_LIMIT unless given
    uint64_t depth;
    bool is_json;
    bool is_brief; // text without --all: the view may cut itself to a readable length
};

struct cost_view_kind {
    bool sorts_by_self;
    bool needs_lines; // the tree has lines even without --lines
    bool (*print)(struct cost_view *view, struct error *error);
};

// A command's whole work. Returns its exit status.
int run_cost_view(const struct arguments *arguments, const struct cost_view_kind *kind,
                  struct error *error);

// In text: the health, and a line that says what the numbers are of.
void print_cost_view_heading(const struct cost_view *view, const char *title);
// In JSON: the health, `by` and `sort`.
struct json *json_begin_cost_view(const struct cost_view *view);
// Says why there is no row.
void print_no_rows(const struct cost_view *view);

#endif
