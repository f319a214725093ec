// `diff`: what changed between two traces, by span path and by function.
#include "analyze/cli/options/costed_trace.h"
#include "analyze/cli/options/limits.h"
#include "analyze/model/costs/cpu_choice.h"
#include "analyze/model/diff/diff_rows.h"
#include "analyze/present/costs.h"
#include "analyze/present/cpu.h"
#include "analyze/present/outline.h"
#include "analyze/present/processes.h"
#include "analyze/present/span_path.h"

#include <string.h>

enum { BRIEF_ROWS = 15 };

static const char *const side_names[DIFF_SIDES] = {"old", "new"};

struct comparison {
    const struct arguments *arguments;
    struct costed_trace traces[DIFF_SIDES];
    struct diff_rows sections[BY_STACK + 1]; // the span paths, and the functions
    bool is_shown[BY_STACK + 1];
    struct snapshot old_spans;
    struct limits limits;
    struct health health;
};

static void build_section(struct comparison *comparison, enum tree_kind kind, bool keeps_all) {
    struct diff_rows *section = &comparison->sections[kind];
    (kind == BY_SPAN ? tree_diff_build : tree_diff_build_flat)(
        &section->diff, costed_trace_tree(&comparison->traces[OLD_SIDE], kind),
        costed_trace_tree(&comparison->traces[NEW_SIDE], kind));
    diff_rows_choose(section, option_text(comparison->arguments, "search"), keeps_all);
}

static size_t count_shown(const struct comparison *comparison, const struct diff_rows *section,
                          uint64_t if_absent) {
    uint64_t top = option_number(comparison->arguments, "top", if_absent);
    return section->nodes.count < top ? section->nodes.count : top;
}

static const struct costs *totals_of(struct comparison *comparison, enum diff_side side) {
    return node_total(costed_trace_tree(&comparison->traces[side], BY_SPAN), ROOT_NODE);
}

static const struct cpu_totals *cpu_of(const struct comparison *comparison, enum diff_side side) {
    return &comparison->traces[side].analysis->result->cpu;
}

static bool compares_cpu(const struct comparison *comparison) {
    return cpu_of(comparison, OLD_SIDE)->requested_hz && cpu_of(comparison, NEW_SIDE)->requested_hz;
}

static void write_values(struct json *json, const char *key, const uint64_t *values) {
    struct costs costs = {0};
    memcpy(costs.value, values, sizeof costs.value);
    json_costs(json, key, &costs, METRIC_COUNT);
}

static const char *step_in_diff(const void *tree, uint32_t *id) {
    const struct diff_node *node = &((const struct tree_diff *)tree)->nodes.items[*id];
    *id = node->parent;
    return node->name;
}

static void write_row(struct json *json, const struct tree_diff *diff, uint32_t id) {
    const struct diff_node *node = &diff->nodes.items[id];
    json_begin_object(json, NULL);
    if (node->kind == LABEL_SPAN)
        json_path(json, "path", diff, step_in_diff, id);
    else
        json_string(json, "name", node->name);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        if (!node->sides[side].is_present) {
            json_null(json, side_names[side]);
            continue;
        }
        json_begin_object(json, side_names[side]);
        json_uint(json, "count", node->sides[side].count);
        write_values(json, "self", node->sides[side].self);
        write_values(json, "total", node->sides[side].total);
        json_end_object(json);
    }
    json_end_object(json);
}

static bool write_json(struct comparison *comparison, struct error *error) {
    uint64_t path_names = 0;
    for (enum diff_side side = 0; comparison->is_shown[BY_SPAN] && side < DIFF_SIDES; side++) {
        const struct catalog *catalog = comparison->traces[side].analysis->catalog;
        for (size_t path = 0; path < catalog->paths.count; path++)
            path_names += catalog->paths.items[path].depth;
    }
    if (path_names > MAX_PATH_NAMES && !option_given(comparison->arguments, "top"))
        return FAIL(error, "the span paths are too deep to print whole; use --top");
    struct json *json = json_begin_view(&comparison->health);
    json_begin_object(json, "totals");
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        json_costs(json, side_names[side], totals_of(comparison, side), METRIC_COUNT);
    json_end_object(json);
    json_cpu_samples(json, "old_cpu_samples", cpu_of(comparison, OLD_SIDE));
    json_cpu_samples(json, "new_cpu_samples", cpu_of(comparison, NEW_SIDE));
    for (enum tree_kind kind = BY_SPAN; kind <= BY_STACK; kind++) {
        const struct diff_rows *section = &comparison->sections[kind];
        json_begin_array(json, kind == BY_SPAN ? "spans" : "functions");
        for (size_t i = 0, count = count_shown(comparison, section, UINT64_MAX); i < count; i++)
            write_row(json, &section->diff, section->nodes.items[i]);
        json_end_array(json);
    }
    json_limits(json, &comparison->limits, NULL, NULL);
    json_end_view(json);
    return true;
}

static __typeof__(format_count) *formatter_of(const struct sort_key *key) {
    enum metric_unit unit = key->by_count ? UNIT_COUNT : metric_infos[key->metric].unit;
    return unit == UNIT_BYTES ? format_bytes : unit == UNIT_COUNT ? format_count : format_duration;
}

static void add_change_cell(struct table *table, const struct diff_node *node,
                            const struct sort_key *key) {
    int64_t change = diff_change(node, key);
    table->style = change > 0 ? STYLE_BAD : STYLE_GOOD;
    table_text(table, change ? format_change(change, formatter_of(key)).text : "");
    table->style = STYLE_PLAIN;
}

static void add_comparison_columns(struct table *table, const char *title) {
    table_add_column(table, title, COLUMN_NAME, KEEP_COLUMN);
    table_add_column(table, "old", COLUMN_NUMBER, 2);
    table_add_column(table, "new", COLUMN_NUMBER, 1);
    table_add_column(table, "change", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(table, "", COLUMN_NUMBER, KEEP_COLUMN);
}

static void add_comparison_cells(struct table *table, const struct diff_node *node,
                                 const struct sort_key *key) {
    const struct diff_costs *old = &node->sides[OLD_SIDE], *new = &node->sides[NEW_SIDE];
    table_number(table, formatter_of(key)(diff_value(old, key)));
    table_number(table, formatter_of(key)(diff_value(new, key)));
    add_change_cell(table, node, key);
    int64_t change = diff_change(node, key);
    if (old->is_present != new->is_present)
        table_text(table, new->is_present ? "new" : "gone");
    else if (change && diff_value(old, key))
        table_format(table, "%+.1f%%", 100.0 * (double)change / (double)diff_value(old, key));
    else
        table_text(table, "");
}

static void print_totals(struct comparison *comparison) {
    static const enum metric metrics[] = {
        METRIC_PEAK_BYTES,  METRIC_LIVE_BYTES, METRIC_ALLOCATED_BYTES,
        METRIC_ALLOCATIONS, METRIC_TIME,       METRIC_CPU};
    static const char *const names[] = {"peak",        "live at the end", "allocated",
                                        "allocations", "time in spans",   "sampled CPU time"};
    struct diff_node whole = {0};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        memcpy(whole.sides[side].total, totals_of(comparison, side)->value,
               sizeof whole.sides[side].total);
    struct table table = {0};
    add_comparison_columns(&table, "");
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        if (metrics[i] == METRIC_TIME && !comparison->traces[OLD_SIDE].table.has_spans &&
            !comparison->traces[NEW_SIDE].table.has_spans)
            continue;
        if (metrics[i] == METRIC_CPU && !compares_cpu(comparison))
            continue;
        table_text(&table, names[i]);
        add_comparison_cells(&table, &whole, &(struct sort_key){.metric = metrics[i]});
    }
    table_print(&table);
}

static void print_rows(const struct diff_rows *section, enum tree_kind kind, size_t shown) {
    const struct sort_key *sort = &section->sort;
    struct sort_key others[] = {{.by_count = true},
                                {METRIC_ALLOCATED_BYTES, sort->by_self, false},
                                {METRIC_ALLOCATIONS, sort->by_self, false},
                                {METRIC_PEAK_BYTES, sort->by_self, false},
                                {METRIC_LIVE_BYTES, sort->by_self, false}};
    size_t count = 0;
    struct table table = {0};
    add_comparison_columns(&table, kind == BY_SPAN ? "span" : "function");
    for (size_t i = kind == BY_SPAN ? 0 : 1; i < COUNT_OF(others); i++) {
        if (others[i].by_count == sort->by_count &&
            (sort->by_count || others[i].metric == sort->metric))
            continue;
        table_add_column(&table, others[i].by_count ? "runs" : metric_infos[others[i].metric].title,
                         COLUMN_NUMBER, 3);
        others[count++] = others[i];
    }
    for (size_t i = 0; i < shown; i++) {
        const struct diff_node *node = &section->diff.nodes.items[section->nodes.items[i]];
        char *path = format_path(&section->diff, step_in_diff, section->nodes.items[i]);
        table_text(&table, path);
        free(path);
        add_comparison_cells(&table, node, sort);
        for (size_t j = 0; j < count; j++)
            add_change_cell(&table, node, &others[j]);
    }
    table_print(&table);
}

static void print_section(const struct comparison *comparison, enum tree_kind kind) {
    const struct diff_rows *section = &comparison->sections[kind];
    const struct sort_key *sort = &section->sort;
    if (section->diff.nodes.count <= 1)
        return;
    putchar('\n');
    if (!section->nodes.count) {
        print_paragraph(STYLE_PLAIN, "No %s%s has changed%s.",
                        option_given(comparison->arguments, "search") ? "matching " : "",
                        kind == BY_SPAN ? "span" : "function",
                        kind == BY_SPAN && !metric_infos[sort->metric].needs_spans
                            ? " but for its time; see --sort time"
                            : "");
        return;
    }
    print_paragraph(STYLE_BOLD, "%s, by the change in %s%s",
                    kind == BY_SPAN ? "Spans" : "Functions",
                    sort->by_count  ? ""
                    : sort->by_self ? "self "
                                    : "total ",
                    sort->by_count ? "count" : metric_infos[sort->metric].phrase);
    size_t shown = count_shown(
        comparison, section, option_given(comparison->arguments, "all") ? UINT64_MAX : BRIEF_ROWS);
    print_rows(section, kind, shown);
    if (shown < section->nodes.count)
        print_paragraph(STYLE_DIM, "… and %s more; see --top and --all.",
                        format_count(section->nodes.count - shown).text);
}

static void print_text(struct comparison *comparison) {
    print_health(&comparison->health);
    print_live_note(comparison->traces[OLD_SIDE].analysis, "The old trace's live");
    print_live_note(comparison->traces[NEW_SIDE].analysis, "The new trace's live");
    print_cpu_samples("Old CPU time", cpu_of(comparison, OLD_SIDE));
    print_cpu_samples("New CPU time", cpu_of(comparison, NEW_SIDE));
    print_totals(comparison);
    print_section(comparison, BY_SPAN);
    print_section(comparison, BY_STACK);
    if (comparison->limits.all.count) {
        putchar('\n');
        print_limits(&comparison->limits);
    }
}

static void pair_traces(struct comparison *comparison, struct run_pair *pair, enum tree_kind kind) {
    pair->analysis = comparison->traces[NEW_SIDE].analysis;
    pair->stats = comparison->traces[NEW_SIDE].stats;
    pair->tree = costed_trace_tree(&comparison->traces[NEW_SIDE], kind);
    pair->old = &comparison->old_spans;
    pair->old_tree = costed_trace_tree(&comparison->traces[OLD_SIDE], kind);
    run_pair_match(pair);
}

// Functions would say again what the spans say, so they stand in only where there are none.
static void print_markdown(struct comparison *comparison) {
    static const enum metric metrics[] = {METRIC_ALLOCATED_BYTES, METRIC_ALLOCATIONS,
                                          METRIC_LIVE_BYTES};
    const struct run_pair *pair = &comparison->limits.pair;
    bool is_by_stack =
        comparison->is_shown[BY_STACK] &&
        (!comparison->is_shown[BY_SPAN] || !comparison->traces[NEW_SIDE].table.has_spans);
    struct run_pair functions = {0};
    struct changes changes = {0};
    changes_collect(&changes, pair, &(struct quantity){.metric = METRIC_PEAK_BYTES}, true);
    if (is_by_stack)
        pair_traces(comparison, &functions, BY_STACK);
    else
        changes_collect(&changes, pair, &(struct quantity){METRIC_TIME, MEDIAN, false}, false);
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        changes_collect(&changes, pair, &(struct quantity){.metric = metrics[i]}, true);
        changes_collect(&changes, is_by_stack ? &functions : pair,
                        &(struct quantity){metrics[i], TOTAL, is_by_stack}, false);
    }
    changes_sort(&changes);
    print_limits_as_markdown(&comparison->limits, &comparison->health, &changes);
    changes_release(&changes);
    run_pair_release(&functions);
}

static bool choose_sections(struct comparison *comparison, struct error *error) {
    const char *text = option_text(comparison->arguments, "sort");
    for (enum tree_kind kind = BY_SPAN; kind <= BY_STACK; kind++) {
        struct diff_rows *section = &comparison->sections[kind];
        section->sort = (struct sort_key){METRIC_ALLOCATED_BYTES, kind == BY_STACK, false};
        if (text && !sort_key_parse(text, &section->sort, error))
            return false;
        comparison->is_shown[kind] = option_number(comparison->arguments, "by", kind) == kind;
    }
    return true;
}

// Functions that cannot have the metric are left out, unless nothing else would be shown.
static bool fit_sections(struct comparison *comparison, struct error *error) {
    const struct costed_trace *traces = comparison->traces;
    bool has_spans = traces[OLD_SIDE].table.has_spans || traces[NEW_SIDE].table.has_spans;
    enum diff_side poorer = has_cpu_samples(traces[OLD_SIDE].analysis) ? NEW_SIDE : OLD_SIDE;
    struct sort_key *sort = &comparison->sections[BY_STACK].sort;
    if (!option_given(comparison->arguments, "sort") && compares_cpu(comparison))
        comparison->sections[BY_SPAN].sort.metric = sort->metric = METRIC_CPU;
    struct error cause;
    if (fit_metric(traces[poorer].analysis, has_spans, BY_STACK, "--sort", &sort->metric, &cause))
        return true;
    comparison->is_shown[BY_STACK] = false;
    if (sort->metric != METRIC_CPU && comparison->is_shown[BY_SPAN] &&
        (has_spans || sort->metric != METRIC_TIME))
        return true;
    return has_spans && sort->metric != METRIC_CPU
               ? FAIL(error, "%s", cause.message)
               : FAIL(error, "%s trace: %s", side_names[poorer], cause.message);
}

static bool open_side(struct comparison *comparison, enum diff_side side, struct error *error) {
    const char *path = comparison->arguments->files.items[side];
    bool with_instances =
        limits_need_instances(&comparison->limits) || comparison->limits.format == FORMAT_MARKDOWN;
    struct stats_options instances = limits_stats_options(&comparison->limits);
    struct error cause;
    if (!costed_trace_open(&comparison->traces[side], comparison->arguments, path,
                           with_instances ? &instances : NULL, &cause))
        return FAIL(error, "%s trace: %s", side_names[side], cause.message);
    return true;
}

static void gather_warnings(struct comparison *comparison, enum diff_side side) {
    if (comparison->is_shown[BY_STACK])
        costed_trace_tree(&comparison->traces[side], BY_STACK); // reading symbols may add warnings
    analysis_limit_warnings(comparison->traces[side].analysis, comparison->is_shown[BY_SPAN],
                            comparison->is_shown[BY_STACK]);
    struct health *both = &comparison->health;
    char *prefix = xasprintf("%s trace: ", side_names[side]);
    health_merge(both, &comparison->traces[side].analysis->health, prefix);
    free(prefix);
    if (side == OLD_SIDE && comparison->is_shown[BY_STACK] &&
        comparison->traces[side].analysis->lacks_binaries)
        health_warn(both, HEALTH_NOTE,
                    "functions without names in the old trace cannot be matched, and show as "
                    "gone and new: run 'spananalyze pack' on a baseline before rebuilding");
}

static int compare(struct comparison *comparison, struct error *error) {
    const struct arguments *arguments = comparison->arguments;
    struct limits *limits = &comparison->limits;
    enum tree_kind by = option_number(arguments, "by", BY_SPAN);
    struct limit_context context = {.is_growth = true, .is_by_stack = by == BY_STACK};
    if (!limits_open(limits, error) || !choose_sections(comparison, error) ||
        !limits_read(limits, "max-growth", "", &context, error) ||
        !open_side(comparison, OLD_SIDE, error) || !open_side(comparison, NEW_SIDE, error) ||
        !fit_sections(comparison, error))
        return STATUS_FAILED;
    gather_warnings(comparison, OLD_SIDE);
    gather_warnings(comparison, NEW_SIDE);
    if (limits->all.count || limits->format == FORMAT_MARKDOWN) {
        struct costed_trace *old = &comparison->traces[OLD_SIDE];
        snapshot_take(&comparison->old_spans, costed_trace_tree(old, BY_SPAN), old->stats);
        pair_traces(comparison, &limits->pair, by);
    }
    limits_judge(limits);
    for (enum tree_kind kind = BY_SPAN; kind <= BY_STACK; kind++)
        if (comparison->is_shown[kind] && limits->format != FORMAT_MARKDOWN)
            build_section(comparison, kind,
                          limits->format == FORMAT_JSON || option_given(arguments, "all"));
    if (limits->format != FORMAT_JSON)
        (limits->format == FORMAT_TEXT ? print_text : print_markdown)(comparison);
    else if (!write_json(comparison, error))
        return STATUS_FAILED;
    return limits_status(limits, error);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct comparison comparison = {.arguments = arguments, .limits.arguments = arguments};
    int status = compare(&comparison, error);
    for (size_t i = 0; i < COUNT_OF(comparison.sections); i++)
        diff_rows_release(&comparison.sections[i]);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        costed_trace_close(&comparison.traces[side]);
    snapshot_release(&comparison.old_spans);
    limits_release(&comparison.limits);
    health_release(&comparison.health);
    return status;
}

static const struct option_spec options[] = {
    {"by", 0, OPTION_CHOICE, "span|stack",
     "only span paths, or only functions, which the paths of limits then name too"},
    {"sort", 0, OPTION_TEXT, "METRIC",
     "count, " METRIC_ALIASES "; self.METRIC or total.METRIC says which (default: cpu if both "
     "traces have samples, else bytes; total for spans, self for functions)"},
    {"top", 0, OPTION_POSITIVE, "N", "only the N greatest changes of each kind"},
    {"search", 0, OPTION_TEXT, "PATTERN", "only matching names, in either case"},
    {"all", 0, OPTION_FLAG, NULL, "print every row, changed or not, as --json does"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "compare two traces by span path and by function",
    .operands = "OLD NEW",
    .description = "Rows match by name, so rebuilds, moved lines and address randomization change "
                   "nothing. If the old binary will be overwritten, 'pack' the old trace first.",
    .options = {options, growth_options, limit_options, blame_options, trace_options, json_options},
    .examples =
        {{"diff old.zst new.zst", "what allocates more, and what less"},
         {"diff --sort live old.zst new.zst", "what leaves more behind"},
         {"diff --max-growth '*:time=20%' --max-growth '*:bytes=10%' --format markdown old.zst "
          "new.zst",
          "no span may grow; the result is for a pull request"},
         {"diff --max-growth peak=5% --max-growth request:allocations/run=0 old.zst new.zst",
          "fail on a regression"}},
    .min_files = 2,
    .max_files = 2,
    .run = run,
};
