#include "analyze/cli/options/cost_view.h"

#include "analyze/model/costs/cpu_choice.h"
#include "analyze/present/cpu.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/output/terminal.h"
#include "analyze/present/processes.h"

#include <string.h>

enum { OWN_FRAMES, ALL_FRAMES };

static const char *const kind_names[] = {"span", "stack", "both"};

const struct option_spec cost_options[] = {
    {"by", 0, OPTION_CHOICE, "span|stack|both",
     "the nodes: spans, functions, or functions below their spans (default: span, or stack if "
     "the trace has no spans)"},
    {"sort", 0, OPTION_TEXT, "METRIC",
     "count, " METRIC_ALIASES "; self.METRIC or total.METRIC says which (default: time by span, "
     "else cpu if it was sampled, else bytes; live with --at, --from or --to)"},
    {"top", 0, OPTION_POSITIVE, "N", "only the first N rows; in a tree, under each node"},
    {"depth", 0, OPTION_POSITIVE, "N", "only N levels"},
    {"search", 0, OPTION_TEXT, "PATTERN",
     "only matching names, in either case, and the way to them"},
    {"focus", 0, OPTION_TEXT, "PATH", "only the node 'a > b' and what is below it"},
    {"frames", 0, OPTION_CHOICE, "own|all",
     "leave out the standard libraries' frames, or keep them (default: own in text, all in JSON)"},
    {"lines", 0, OPTION_FLAG, NULL, "tell the lines of a function apart"},
    {"at", 0, OPTION_TEXT, "TIME", "stop then, and show who held the heap: " MOMENT_FORMS},
    {"from", 0, OPTION_TEXT, "TIME",
     "count only what happened after it; live is then what was allocated since, and survived"},
    {"to", 0, OPTION_TEXT, "TIME", "count only what happened up to it"},
    {"all", 0, OPTION_FLAG, NULL, "print every row, as --json does"},
    {0},
};

static bool choose_sort(struct cost_view *view, enum tree_kind by, struct error *error) {
    const char *text = option_text(view->arguments, "sort");
    view->sort.metric = by == BY_SPAN ? METRIC_TIME : METRIC_ALLOCATED_BYTES;
    if (by != BY_SPAN && view->table.cpu_sites.count && !option_given(view->arguments, "pool"))
        view->sort.metric = METRIC_CPU;
    if (has_window(view->arguments))
        view->sort.metric = METRIC_LIVE_BYTES;
    if (text && !sort_key_parse(text, &view->sort, error))
        return false;
    return !view->analysis || fit_metric(view->analysis, view->table.has_spans, by, "--sort",
                                         &view->sort.metric, error);
}

static bool fill_table(struct cost_view *view, struct error *error) {
    cost_table_release(&view->table);
    view->table.ignores_stacks = option_number(view->arguments, "by", BY_BOTH) == BY_SPAN;
    view->table.live_means_held = view->analysis->options.has_to;
    return BUILD_MODELS(view->analysis, error, cost_table_model(&view->table));
}

static bool collect(struct cost_view *view, struct error *error) {
    view->analysis = open_trace(view->arguments, view->arguments->files.items[0], error);
    if (!view->analysis)
        return false;
    struct replay_options *options = &view->analysis->options;
    if (!apply_window(view->arguments, view->analysis, error) || !fill_table(view, error) ||
        !check_window(view->arguments, view->analysis, options->from.time_ns, error))
        return false;
    if (!options->has_to || options->to.event ||
        options->to.time_ns <= view->analysis->result->now.time_ns)
        return true;
    // The window outlasts the trace, so it ends with it: what was never freed has survived.
    options->has_to = false;
    return fill_table(view, error);
}

static void note_idle_options(const struct cost_view *view, enum tree_kind by) {
    static const char *const about_frames[] = {"skip", "frames", "lines"};
    option_is_idle(view->arguments, "own", "has no effect: this view shows installed code too");
    for (size_t i = 0; i < COUNT_OF(about_frames) && by == BY_SPAN; i++)
        option_is_idle(view->arguments, about_frames[i],
                       "has no effect on spans; add --by stack or --by both");
    if (option_number(view->arguments, "frames", OWN_FRAMES) == ALL_FRAMES)
        option_is_idle(view->arguments, "skip", "has no effect with --frames all");
    if (by == BY_BOTH && !view->table.has_spans)
        option_is_idle(view->arguments, "by", "shows only functions: this trace has no spans");
}

static bool has_lines(const struct labels *labels) {
    for (size_t i = 0; i < labels->all.count; i++)
        if (labels->all.items[i].file)
            return true;
    return false;
}

static bool load(struct cost_view *view, const struct cost_view_kind *kind, struct error *error) {
    const struct arguments *arguments = view->arguments;
    // Checked twice: a misspelt metric should not have to wait for the replay.
    if (!choose_sort(view, option_number(arguments, "by", BY_SPAN), error) || !collect(view, error))
        return false;
    enum tree_kind by = option_number(arguments, "by", view->table.has_spans ? BY_SPAN : BY_STACK);
    if (!choose_sort(view, by, error))
        return false;
    // What is persistent depends on the spans, even by stack.
    bool shows_spans =
        by != BY_STACK || view->is_json || view->sort.metric == METRIC_PERSISTENT_BYTES;
    analysis_limit_warnings(view->analysis, shows_spans, by != BY_SPAN);
    note_idle_options(view, by);
    bool shows_all = view->is_json && !option_given(arguments, "skip");
    if (option_number(arguments, "frames", shows_all ? ALL_FRAMES : OWN_FRAMES) == OWN_FRAMES)
        view->blame = open_blame(arguments, view->analysis);
    struct tree_settings settings = {.kind = by,
                                     .blame = view->blame,
                                     .with_lines =
                                         kind->needs_lines || option_given(arguments, "lines")};
    view->tree = cost_tree_build(view->analysis, &view->table, &settings);
    if (!has_lines(view->tree->labels))
        option_is_idle(arguments, "lines",
                       "has no effect: the functions that are shown have no debug information");
    if (focus_find(view->tree, option_text(arguments, "focus"), &view->focus, error))
        return true;
    if (view->blame && by != BY_SPAN && !strstr(error->message, "did you mean")) {
        struct error cause = *error;
        error_set(error, "%s; library functions need --frames all", cause.message);
    }
    return false;
}

static void note_missing_names(const struct cost_view *view) {
    struct missing_names missing = {.analysis = view->analysis};
    for (size_t i = 0; i < view->tree->labels->all.count; i++)
        missing_names_add(&missing, view->tree->labels->all.items[i].function);
    print_missing_names(&missing);
}

int run_cost_view(const struct arguments *arguments, const struct cost_view_kind *kind,
                  struct error *error) {
    struct cost_view view = {
        .arguments = arguments,
        .sort.by_self = kind->sorts_by_self,
        .search = option_text(arguments, "search"),
        .top = option_number(arguments, "top", NO_LIMIT),
        .depth = option_number(arguments, "depth", NO_LIMIT),
        .is_json = option_given(arguments, "json"),
        .is_brief = !option_given(arguments, "json") && !option_given(arguments, "all"),
    };
    bool done = load(&view, kind, error) && kind->print(&view, error);
    if (done && !view.is_json)
        note_missing_names(&view);
    focus_release(&view.focus);
    cost_tree_destroy(view.tree);
    cost_table_release(&view.table);
    blame_destroy(view.blame);
    analysis_close(view.analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

void print_cost_view_heading(const struct cost_view *view, const char *title) {
    const char *focus = option_text(view->arguments, "focus");
    const char *pool = option_text(view->arguments, "pool");
    char *window = describe_window(view->arguments, view->analysis);
    print_health(&view->analysis->health);
    if (!view->table.live_means_held)
        print_live_note(view->analysis, "Live");
    print_cpu_samples("CPU time", &view->analysis->result->cpu);
    print_paragraph(STYLE_BOLD, "%s by %s%s%s%s%s%s, sorted by %s", title,
                    view->tree->kind == BY_BOTH ? "span and stack" : kind_names[view->tree->kind],
                    focus ? " of " : "", focus ? focus : "", pool ? " in the pool " : "",
                    pool ? pool : "", window,
                    view->sort.by_count ? "count" : metric_infos[view->sort.metric].phrase);
    free(window);
}

struct json *json_begin_cost_view(const struct cost_view *view) {
    struct json *json = json_begin_view(&view->analysis->health);
    json_string(json, "by", kind_names[view->tree->kind]);
    json_string(json, "sort", view->sort.by_count ? "count" : metric_infos[view->sort.metric].key);
    json_cpu_samples(json, "cpu_samples", &view->analysis->result->cpu);
    if (has_window(view->arguments))
        json_window(json, view->analysis);
    return json;
}

void print_no_rows(const struct cost_view *view) {
    if (view->search)
        print_paragraph(STYLE_PLAIN, "Nothing matches '%s'.", view->search);
    else if (view->tree->kind == BY_SPAN && view->table.has_spans)
        print_paragraph(STYLE_PLAIN, "No span has any %s; try --by stack.",
                        metric_infos[view->sort.metric].phrase);
    else if (view->tree->kind == BY_SPAN)
        print_paragraph(STYLE_PLAIN, "There are no spans; try --by stack.");
    else
        print_paragraph(STYLE_PLAIN, "No stack has any %s.",
                        metric_infos[view->sort.metric].phrase);
}
