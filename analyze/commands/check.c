// `check`: limits on the peak and on the metrics of span paths, for CI.
#include "analyze/cli/options/costed_trace.h"
#include "analyze/cli/options/limits.h"
#include "analyze/model/costs/flat.h"
#include "analyze/present/costs.h"
#include "analyze/present/processes.h"

enum { SHOWN_SITES = 3 };

struct check {
    struct costed_trace trace;
    struct limits limits;
    enum tree_kind kind;
    struct cost_tree *line_tree; // once a limit is exceeded
};

// The lines that have the most of an exceeded limit's metric.
struct offenders {
    struct flat flat;
    const struct flat_row *rows[SHOWN_SITES];
    size_t count;
};

static bool lines_can_explain(const struct check *check, const struct limit *limit) {
    enum metric metric = limit->key.metric;
    bool is_of_freeing_span =
        check->kind == BY_SPAN && (metric == METRIC_DEALLOCATIONS || metric == METRIC_FREED_BYTES);
    // A line's persistent bytes outlived the innermost span, which may not be the limit's.
    return limit->outcome == LIMIT_EXCEEDED && !limit->key.by_count && !limit->key.by_self &&
           !metric_infos[metric].needs_spans && !is_of_freeing_span &&
           (metric != METRIC_PERSISTENT_BYTES || check->kind == BY_STACK);
}

static struct offenders find_offenders(struct check *check, const struct limit *limit) {
    struct offenders offenders = {0};
    if (!lines_can_explain(check, limit))
        return offenders;
    struct tree_settings settings = {.kind = check->kind == BY_SPAN ? BY_BOTH : BY_STACK,
                                     .blame = check->trace.blame,
                                     .with_lines = true};
    if (!check->line_tree)
        check->line_tree =
            cost_tree_build_unwrapped(check->trace.analysis, &check->trace.table, &settings);
    struct focus focus;
    struct error unused;
    struct sort_key sort = {.metric = limit->key.metric, .by_self = true};
    if (focus_find_among(check->line_tree, limit->path, check->kind, &focus, &unused))
        flat_build(&offenders.flat, check->line_tree, &focus, NULL, UINT64_MAX, &sort);
    focus_release(&focus);
    for (size_t i = 0; i < offenders.flat.rows.count && i < SHOWN_SITES; i++)
        if (offenders.flat.rows.items[i].self.value[sort.metric])
            offenders.rows[offenders.count++] = &offenders.flat.rows.items[i];
    return offenders;
}

static void write_json(struct check *check) {
    struct json *json = json_begin_view(&check->trace.analysis->health);
    json_boolean(json, "passed", limits_hold(&check->limits));
    json_begin_array(json, "limits");
    for (size_t i = 0; i < check->limits.all.count; i++) {
        const struct limit *limit = &check->limits.all.items[i];
        struct offenders offenders = find_offenders(check, limit);
        json_begin_object(json, NULL);
        json_limit(json, limit);
        json_begin_array(json, "sites");
        for (size_t j = 0; j < offenders.count; j++) {
            const struct flat_row *row = offenders.rows[j];
            json_begin_object(json, NULL);
            json_string(json, "function", row->label->name);
            json_string(json, "file", row->label->file);
            json_uint(json, "line", row->label->line);
            json_uint(json, "value", row->self.value[limit->key.metric]);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
        flat_release(&offenders.flat);
    }
    json_end_array(json);
    json_end_view(json);
}

static void print_offenders(struct check *check, const struct limit *limit) {
    struct offenders offenders = find_offenders(check, limit);
    struct table table = {.indent = 2};
    table_add_column(&table, "", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_NAME, KEEP_COLUMN);
    for (size_t i = 0; i < offenders.count; i++) {
        const struct flat_row *row = offenders.rows[i];
        table_number(&table, format_cost(&row->self, limit->key.metric));
        table_text(&table, row->label->short_name);
        add_location_cell(&table, row->label->file, row->label->line);
    }
    if (offenders.count) {
        putchar('\n');
        print_paragraph(STYLE_BOLD, "The most %s%s%s:", metric_infos[limit->key.metric].phrase,
                        limit->path ? " in " : "", limit->path ? limit->path : "");
    }
    table_print(&table);
    flat_release(&offenders.flat);
}

static bool limits_live(const struct limits *limits) {
    for (size_t i = 0; i < limits->all.count; i++)
        if (limits->all.items[i].key.metric == METRIC_LIVE_BYTES)
            return true;
    return false;
}

static void print_text(struct check *check) {
    print_health(&check->trace.analysis->health);
    if (limits_live(&check->limits))
        print_live_note(check->trace.analysis, "Live");
    print_limits(&check->limits);
    for (size_t i = 0; i < check->limits.all.count; i++)
        print_offenders(check, &check->limits.all.items[i]);
}

// Reading their symbols may add warnings, and those are printed first.
static void read_symbols_of_offenders(struct check *check) {
    for (size_t i = 0; i < check->limits.all.count; i++) {
        struct offenders offenders = find_offenders(check, &check->limits.all.items[i]);
        flat_release(&offenders.flat);
    }
}

static int judge(struct check *check, const struct arguments *arguments, struct error *error) {
    if (!limits_read(&check->limits, arguments, "max-peak", "peak=", false, error) ||
        !limits_read(&check->limits, arguments, "limit", "", false, error))
        return STATUS_FAILED;
    if (!check->limits.all.count) {
        error_set(error, "check needs --max-peak or --limit; for leaks, see 'leaks --fail-on'");
        return STATUS_FAILED;
    }
    if (!costed_trace_open(&check->trace, arguments, arguments->files.items[0], error))
        return STATUS_FAILED;
    limits_judge(&check->limits, arguments, NULL, costed_trace_tree(&check->trace, check->kind));
    read_symbols_of_offenders(check);
    (option_given(arguments, "json") ? write_json : print_text)(check);
    return limits_status(&check->limits, error);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct check check = {.kind = option_number(arguments, "by", BY_SPAN)};
    int status = judge(&check, arguments, error);
    cost_tree_destroy(check.line_tree);
    costed_trace_close(&check.trace);
    limits_release(&check.limits);
    return status;
}

static const struct option_spec options[] = {
    {"max-peak", 0, OPTION_SIZE, "SIZE", "the most that the heap may hold at one time"},
    {"limit", 0, OPTION_TEXT, "LIMIT",
     "[PATH:]METRIC[/run]=VALUE, the most that a span path or the whole trace may have of "
     "count, " METRIC_ALIASES "; may be repeated"},
    {"by", 0, OPTION_CHOICE, "span|stack", "whether paths name spans (the default) or functions"},
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "give status 1 if the peak or a span's metric is over a limit",
    .operands = "TRACE",
    .description = "A metric is the path's total, or with self.METRIC its own; /run divides it by "
                   "the span's count. A limit that cannot be checked, because its path does not "
                   "exist or the trace is incomplete, gives status 1 too.",
    .options = {options, limit_options, blame_options, trace_options, json_options},
    .examples = {{"check --max-peak 200M trace.zst", "bound the heap"},
                 {"check --limit 'request > parse:allocations/run=20' trace.zst",
                  "at most 20 allocations for each parse, on average"},
                 {"check --by stack --limit load_config:live=0 trace.zst",
                  "a function must leave nothing behind"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
