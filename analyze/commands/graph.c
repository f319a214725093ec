// `graph`: spans or functions from the outside in.
#include "analyze/cli/options/cost_view.h"
#include "analyze/present/outline.h"

enum { BRIEF_SPAN_ROWS = 200, BRIEF_STACK_ROWS = 60 };

static void write_json(const struct cost_view *view, const struct outline *outline) {
    const struct cost_tree *tree = view->tree;
    struct json *json = json_begin_cost_view(view);
    json_begin_array(json, "nodes");
    for (size_t i = 0; i < outline->rows.count; i++) {
        uint32_t node = outline->rows.items[i].node;
        if (node == NO_ID)
            continue;
        struct path_costs path = node_path_costs(tree, node);
        json_begin_object(json, NULL);
        json_path(json, "path", tree, cost_tree_step, node);
        json_label_details(json, node_label(tree, node));
        json_uint(json, "count", tree->nodes.items[node].count);
        json_uint(json, "unfinished", path.unfinished_count);
        json_uint(json, "max_depth", tree->nodes.items[node].height);
        json_costs(json, "self", node_self(tree, node), METRIC_COUNT);
        json_costs(json, "total", node_total(tree, node), METRIC_COUNT);
        json_counters(json, view->analysis->catalog, path.counters.items, path.counters.count);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_view(json);
}

static void print_text(const struct cost_view *view, const struct outline *outline) {
    struct outline_style style = {graph_columns(view->tree->kind), view->sort,
                                  focus_total(view->tree, &view->focus), false};
    // These do not add up towards the root, so they have no share.
    if (view->sort.metric == METRIC_PERSISTENT_BYTES && view->tree->kind != BY_STACK)
        style.whole.value[METRIC_PERSISTENT_BYTES] = 0;
    print_cost_view_heading(view, "Graph");
    print_outline(view->analysis->catalog, view->tree, outline, &style);
    if (!outline->rows.count ||
        (outline->rows.count == 1 && outline->rows.items[0].node == ROOT_NODE))
        print_no_rows(view);
    else if (outline->is_cut && view->is_brief)
        print_paragraph(STYLE_DIM,
                        "… marks rows that were left out; see --focus, --depth and --all.");
    if (outline->has_folded_rows)
        print_paragraph(STYLE_DIM, FOLD_MARK " skips a chain of callers that pass nearly all their "
                                             "cost on; --depth and --all show them.");
}

static bool print_graph(struct cost_view *view, struct error *error) {
    struct outline_limits limits = outline_unlimited(view->sort);
    limits.roots = limits.children = view->top;
    limits.depth = view->depth;
    if (view->is_json)
        limits.path_names = MAX_PATH_NAMES;
    uint64_t brief_rows = view->tree->kind == BY_SPAN ? BRIEF_SPAN_ROWS : BRIEF_STACK_ROWS;
    limits.hides_zeros = view->is_brief;
    if (view->is_brief && view->depth == NO_LIMIT &&
        (view->top == NO_LIMIT || view->top < brief_rows))
        limits.rows = brief_rows;
    limits.folds_chains = !view->search && !view->sort.by_self;
    bool *is_kept =
        view->search ? search_nodes(view->tree, &view->focus, view->search, WITH_ANCESTORS) : NULL;
    limits.is_kept = is_kept;

    struct outline outline;
    bool fits = outline_build(&outline, view->tree, view->focus.roots.items,
                              view->focus.roots.count, &limits);
    if (limits.rows != NO_LIMIT && view->tree->kind != BY_SPAN)
        outline_drop_small_sums(&outline, view->tree, view->sort.metric,
                                focus_total(view->tree, &view->focus).value[view->sort.metric] /
                                    NOTABLE_SUM_DIVISOR);
    if (fits && view->is_json)
        write_json(view, &outline);
    else if (fits)
        print_text(view, &outline);
    outline_release(&outline);
    free(is_kept);
    return fits || refuse_long_paths(error);
}

static int run(const struct arguments *arguments, struct error *error) {
    return run_cost_view(arguments, &(struct cost_view_kind){.print = print_graph}, error);
}

const struct command graph_command = {
    .name = "graph",
    .summary = "show time and memory by span or function, from the outside in",
    .operands = "TRACE",
    .description = "Children that share a name are one node, and direct recursion is folded. Self "
                   "is what happened while a node was innermost; total adds what is below it.",
    .options = {cost_options, blame_options, trace_options, json_options},
    .examples = {{"graph trace.zst", "the spans, by time"},
                 {"graph --by both --sort live trace.zst",
                  "the spans and calls that lead to memory that was never freed"},
                 {"graph --at peak trace.zst", "who held the heap at its peak"},
                 {"graph --focus 'request > parse' --depth 2 trace.zst", "one part of the graph"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
