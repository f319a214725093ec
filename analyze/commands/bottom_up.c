// `bottom-up`: from the span or line that has a cost, up through what led to it.
#include "analyze/model/costs/bottom_up.h"
#include "analyze/cli/options/cost_view.h"
#include "analyze/present/outline.h"

enum { BRIEF_SPAN_ROOTS = 40, BRIEF_STACK_ROOTS = 10, BRIEF_CALLERS = 3, BRIEF_ROWS = 8 };

// The lines of each function that has a cost, the greatest first.
struct allocating_lines {
    struct cost_tree *tree;
    struct outline outline;
    uint32_t *first_rows; // by label; these two hold a row's index plus one
    uint32_t *next_rows;
};

static void find_lines(struct allocating_lines *lines, const struct cost_view *view,
                       const bool *is_kept) {
    struct outline_limits limits = outline_unlimited(view->sort);
    limits.depth = 0;
    lines->tree = bottom_up_build(view->tree, &view->focus, is_kept, true);
    outline_build_below_root(&lines->outline, lines->tree, &limits);
    lines->first_rows = xcalloc(view->tree->labels->all.count, sizeof *lines->first_rows);
    lines->next_rows = xcalloc(lines->outline.rows.count, sizeof *lines->next_rows);
    for (uint32_t row = lines->outline.rows.count; row-- > 0;) {
        const struct label *label = node_label(lines->tree, lines->outline.rows.items[row].node);
        lines->next_rows[row] = lines->first_rows[label->without_line];
        lines->first_rows[label->without_line] = row + 1;
    }
}

static void release_lines(struct allocating_lines *lines) {
    outline_release(&lines->outline);
    cost_tree_destroy(lines->tree);
    free(lines->first_rows);
    free(lines->next_rows);
}

static void write_lines(struct json *json, const struct allocating_lines *lines, uint32_t label) {
    json_begin_array(json, "lines");
    for (uint32_t row = lines->first_rows[label]; row; row = lines->next_rows[row - 1]) {
        uint32_t node = lines->outline.rows.items[row - 1].node;
        json_begin_object(json, NULL);
        json_string(json, "file", node_label(lines->tree, node)->file);
        json_uint(json, "line", node_label(lines->tree, node)->line);
        json_costs(json, "self", node_self(lines->tree, node), METRIC_COUNT);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(const struct cost_view *view, const struct cost_tree *tree,
                       const struct outline *outline, const bool *is_kept) {
    struct allocating_lines lines;
    find_lines(&lines, view, is_kept);
    bool lists_lines = !option_given(view->arguments, "lines");
    struct json *json = json_begin_cost_view(view);
    json_begin_array(json, "nodes");
    for (size_t i = 0; i < outline->rows.count; i++) {
        const struct outline_row *row = &outline->rows.items[i];
        if (row->node == NO_ID)
            continue;
        const struct label *label = node_label(tree, row->node);
        json_begin_object(json, NULL);
        json_path(json, "path", tree, cost_tree_step, row->node);
        json_label_details(json, label);
        json_uint(json, "count", tree->nodes.items[row->node].count);
        json_costs(json, "self", node_self(tree, row->node), METRIC_COUNT);
        if (lists_lines && !row->depth && label->kind == LABEL_FUNCTION)
            write_lines(json, &lines, label->without_line);
        json_end_object(json);
    }
    json_end_array(json);
    json_costs(json, "outside_spans", node_self(tree, ROOT_NODE), METRIC_COUNT);
    json_end_view(json);
    release_lines(&lines);
}

static void print_text(const struct cost_view *view, struct cost_tree *tree,
                       struct outline *outline) {
    static const struct cost_column of_spans[] = {
        {METRIC_TIME, true, 3},
        {METRIC_LATENCY, true, 3},
        {METRIC_CPU, true, 2},
        {METRIC_CORRECTED_TIME, true, 7},
        {METRIC_ALLOCATIONS, true, 6},
        {METRIC_DEALLOCATIONS, true, 8},
        {METRIC_ALLOCATED_BYTES, true, 1},
        {METRIC_PERSISTENT_BYTES, true, 4},
        {METRIC_NET_BYTES, true, 9},
        {METRIC_LIVE_BYTES, true, 3},
        {0},
    };
    static const struct cost_column of_stacks[] = {
        {METRIC_CPU, true, 2},
        {METRIC_ALLOCATED_BYTES, true, 3},
        {METRIC_ALLOCATIONS, true, 1},
        {METRIC_TEMPORARY_ALLOCATIONS, true, 6},
        {METRIC_PEAK_BYTES, true, 5},
        {METRIC_LIVE_BYTES, true, 4},
        {0},
    };
    struct outline_style style = {tree->kind == BY_SPAN ? of_spans : of_stacks, view->sort,
                                  *node_total(tree, ROOT_NODE), true};
    bool is_empty = !outline->rows.count;
    if (tree->kind == BY_SPAN && !costs_are_zero(node_self(tree, ROOT_NODE)))
        ARRAY_PUSH(&outline->rows, (struct outline_row){.node = ROOT_NODE});
    print_cost_view_heading(view, "Bottom-up");
    print_outline(view->analysis->catalog, tree, outline, &style);
    if (is_empty)
        print_no_rows(view);
    else if (outline->is_cut && view->is_brief)
        print_paragraph(STYLE_DIM,
                        "… marks rows that were left out; see --top, --depth and --all.");
}

static struct outline_limits choose_limits(const struct cost_view *view) {
    struct outline_limits limits = outline_unlimited(view->sort);
    limits.roots = limits.children = view->top;
    limits.depth = view->depth == NO_LIMIT ? NO_LIMIT : view->depth - 1;
    if (!view->is_brief)
        return limits;
    limits.hides_zeros = view->tree->kind != BY_SPAN;
    if (view->top == NO_LIMIT)
        limits.roots = view->tree->kind == BY_SPAN ? BRIEF_SPAN_ROOTS : BRIEF_STACK_ROOTS;
    if (view->top == NO_LIMIT && view->tree->kind != BY_SPAN)
        limits.children = BRIEF_CALLERS;
    if (view->depth == NO_LIMIT)
        limits.rows = view->tree->kind == BY_STACK ? BRIEF_ROWS : 2 * BRIEF_ROWS;
    return limits;
}

static bool print_bottom_up(struct cost_view *view, struct error *error) {
    view->sort.by_self = true; // there is no other
    struct outline_limits limits = choose_limits(view);
    if (limits.rows == NO_LIMIT &&
        bottom_up_steps(view->tree, &view->focus, view->depth) > MAX_PATH_NAMES)
        return refuse_long_paths(error);
    limits.path_names = MAX_PATH_NAMES;
    bool *is_kept = view->search
                        ? search_nodes(view->tree, &view->focus, view->search, WITH_DESCENDANTS)
                        : NULL;
    struct cost_tree *tree =
        bottom_up_build(view->tree, &view->focus, is_kept,
                        !view->is_json || option_given(view->arguments, "lines"));
    struct outline outline;
    bool fits = outline_build_below_root(&outline, tree, &limits);
    if (limits.rows != NO_LIMIT && tree->kind != BY_SPAN)
        outline_drop_small_sums(&outline, tree, view->sort.metric,
                                node_total(tree, ROOT_NODE)->value[view->sort.metric] /
                                    NOTABLE_SUM_DIVISOR);
    if (fits && view->is_json)
        write_json(view, tree, &outline, is_kept);
    else if (fits)
        print_text(view, tree, &outline);
    outline_release(&outline);
    cost_tree_destroy(tree);
    free(is_kept);
    return fits || refuse_long_paths(error);
}

static int run(const struct arguments *arguments, struct error *error) {
    static const struct cost_view_kind kind = {
        .sorts_by_self = true, .needs_lines = true, .print = print_bottom_up};
    return run_cost_view(arguments, &kind, error);
}

const struct command bottom_up_command = {
    .name = "bottom-up",
    .summary = "lead from the span or line that has a cost up through its callers",
    .operands = "TRACE",
    .description = "Each root is one name with its self cost. The rows below it divide that cost "
                   "among the spans or callers around it, innermost first.",
    .options = {cost_options, blame_options, trace_options, json_options},
    .examples = {{"bottom-up --sort persistent trace.zst", "the spans whose memory outlived them"},
                 {"bottom-up --by stack --sort peak trace.zst",
                  "the lines that held the heap at its peak"},
                 {"bottom-up --by stack --sort temporary --skip xmalloc trace.zst",
                  "the lines whose blocks were freed at once, above a wrapper"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
