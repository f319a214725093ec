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

static bool lines_can_explain(const struct check *check, const struct ruling *ruling) {
    const struct quantity *quantity = &ruling->limit.quantity;
    uint32_t metric = quantity->metric;
    bool is_of_freeing_span =
        check->kind == BY_SPAN && (metric == METRIC_DEALLOCATIONS || metric == METRIC_FREED_BYTES);
    // A line's persistent bytes outlived the innermost span, which may not be the limit's.
    return ruling->outcome == LIMIT_EXCEEDED && ruling->limit.scope != EACH_PATH &&
           statistic_is_sum(quantity->statistic) && metric < METRIC_COUNT && !quantity->is_self &&
           !metric_infos[metric].needs_spans && !is_of_freeing_span &&
           (metric != METRIC_PERSISTENT_BYTES || check->kind == BY_STACK);
}

static struct offenders find_offenders(struct check *check, const struct ruling *ruling) {
    const struct limit *limit = &ruling->limit;
    struct offenders offenders = {0};
    if (!lines_can_explain(check, ruling))
        return offenders;
    struct tree_settings settings = {.kind = check->kind == BY_SPAN ? BY_BOTH : BY_STACK,
                                     .blame = check->trace.blame,
                                     .with_lines = true,
                                     .hides_wrappers = true};
    if (!check->line_tree)
        check->line_tree = cost_tree_build(check->trace.analysis, &check->trace.table, &settings);
    struct focus focus;
    struct error unused;
    struct sort_key sort = {.metric = limit->quantity.metric, .by_self = true};
    if (focus_find_among(check->line_tree, limit->path, check->kind, &focus, &unused))
        flat_build(&offenders.flat, check->line_tree, &focus, NULL, UINT64_MAX, &sort);
    focus_release(&focus);
    for (size_t i = 0; i < offenders.flat.rows.count && i < SHOWN_SITES; i++)
        if (offenders.flat.rows.items[i].self.value[sort.metric])
            offenders.rows[offenders.count++] = &offenders.flat.rows.items[i];
    return offenders;
}

static void write_sites(void *check, struct json *json, const struct ruling *ruling) {
    struct offenders offenders = find_offenders(check, ruling);
    json_begin_array(json, "sites");
    for (size_t i = 0; i < offenders.count; i++) {
        const struct flat_row *row = offenders.rows[i];
        json_begin_object(json, NULL);
        json_string(json, "function", row->label->name);
        json_string(json, "file", row->label->file);
        json_uint(json, "line", row->label->line);
        json_uint(json, "value", row->self.value[ruling->limit.quantity.metric]);
        json_end_object(json);
    }
    json_end_array(json);
    flat_release(&offenders.flat);
}

static void write_json(struct check *check) {
    struct json *json = json_begin_view(&check->trace.analysis->health);
    json_limits(json, &check->limits, write_sites, check);
    json_end_view(json);
}

static void print_offenders(struct check *check, const struct ruling *ruling) {
    const struct limit *limit = &ruling->limit;
    struct offenders offenders = find_offenders(check, ruling);
    struct table table = {.indent = 2};
    table_add_column(&table, "", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "", COLUMN_NAME, KEEP_COLUMN);
    for (size_t i = 0; i < offenders.count; i++) {
        const struct flat_row *row = offenders.rows[i];
        table_number(&table, format_cost(&row->self, limit->quantity.metric));
        table_text(&table, row->label->short_name);
        add_location_cell(&table, row->label->file, row->label->line);
    }
    if (offenders.count) {
        putchar('\n');
        print_paragraph(STYLE_BOLD, "The most %s%s%s:", metric_infos[limit->quantity.metric].phrase,
                        limit->path ? " in " : "", limit->path ? limit->path : "");
    }
    table_print(&table);
    flat_release(&offenders.flat);
}

static bool limits_live(const struct limits *limits) {
    for (size_t i = 0; i < limits->all.count; i++)
        if (limits->all.items[i].limit.quantity.metric == METRIC_LIVE_BYTES)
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
    struct limits *limits = &check->limits;
    struct limit_context context = {.is_by_stack = check->kind == BY_STACK};
    if (!limits_open(limits, error) || !limits_read(limits, "max-peak", "peak=", &context, error) ||
        !limits_read(limits, "limit", "", &context, error))
        return STATUS_FAILED;
    if (!limits->all.count) {
        error_set(error, "check needs --max-peak or --limit; for leaks, see 'leaks --fail-on'");
        return STATUS_FAILED;
    }
    struct stats_options instances = limits_stats_options(limits);
    if (!costed_trace_open(&check->trace, arguments, arguments->files.items[0],
                           limits_need_instances(limits) ? &instances : NULL, error))
        return STATUS_FAILED;
    limits->pair.analysis = check->trace.analysis;
    limits->pair.stats = check->trace.stats;
    limits->pair.tree = costed_trace_tree(&check->trace, check->kind);
    run_pair_match(&limits->pair);
    limits_judge(limits);
    read_symbols_of_offenders(check);
    analysis_limit_warnings(check->trace.analysis, check->kind == BY_SPAN,
                            check->kind == BY_STACK || check->line_tree);
    if (limits->format == FORMAT_MARKDOWN)
        print_limits_as_markdown(limits, &check->trace.analysis->health, NULL);
    else
        (limits->format == FORMAT_JSON ? write_json : print_text)(check);
    return limits_status(limits, error);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct check check = {.limits.arguments = arguments,
                          .kind = option_number(arguments, "by", BY_SPAN)};
    int status = judge(&check, arguments, error);
    cost_tree_destroy(check.line_tree);
    costed_trace_close(&check.trace);
    limits_release(&check.limits);
    return status;
}

static const struct option_spec options[] = {
    {"max-peak", 0, OPTION_SIZE, "SIZE", "the most that the heap may hold at one time"},
    {"limit", 0, OPTION_TEXT, "LIMIT",
     "[PATH:][STATISTIC.]METRIC=VALUE, the most that a span path, each one (*) or the whole trace "
     "may have of "
     "count, " METRIC_ALIASES "; may be repeated"},
    {"all", 0, OPTION_FLAG, NULL, "list every span that is over a limit, as --json does"},
    {"by", 0, OPTION_CHOICE, "span|stack", "whether paths name spans (the default) or functions"},
    {0},
};

const struct command check_command = {
    .name = "check",
    .summary = "give status 1 if the peak or a span's metric is over a limit",
    .operands = "TRACE",
    .description = "A metric is the path's total, unless self, mean, median, p90, p99, min or max "
                   "stands before it, as in p99.time; /run is the mean. A limit that cannot be "
                   "checked, because its path does not "
                   "exist or the trace is incomplete, gives status 1 too.",
    .options = {options, limit_options, blame_options, trace_options, json_options},
    .examples = {{"check --max-peak 200M trace.zst", "bound the heap"},
                 {"check --limit 'request > parse:allocations/run=20' trace.zst",
                  "at most 20 allocations for each parse, on average"},
                 {"check --limit '*:p99.time=5ms' trace.zst", "no span may have a slow tail"},
                 {"check --by stack --limit load_config:live=0 trace.zst",
                  "a function must leave nothing behind"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
