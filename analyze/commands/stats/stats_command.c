// `stats`: how each span's instances are distributed, and how that compares with a baseline.
#include "analyze/cli/options/limits.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/commands/stats/raw.h"
#include "analyze/commands/stats/stats_json.h"
#include "analyze/commands/stats/stats_text.h"
#include "analyze/present/output/output_file.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/text.h"

#include <errno.h>
#include <string.h>

enum { BRIEF_NODES = 20, DEFAULT_WORST = 3, MAX_WORST = 1000 };

static const struct limit_context limit_context = {.is_growth = true, .is_of_snapshot = true};

struct stats_run {
    const struct arguments *arguments;
    struct analysis *analysis;
    struct stats_choice choice;
    struct selection selection;
    bool has_baseline;
    struct snapshot baseline;
    struct comparison comparison;
    struct limits limits;
    struct output_file save, raw; // each has a stream while it is being written
};

static bool is_standard_output(const struct arguments *arguments, const char *option) {
    return option_given(arguments, option) && strcmp(option_text(arguments, option), "-") == 0;
}

static bool check_options(const struct arguments *arguments, enum output_format format,
                          struct error *error) {
    static const char *const comparing[] = {"max-growth", "drift", "ignore-noise"};
    for (size_t i = 0; i < COUNT_OF(comparing); i++)
        if (option_given(arguments, comparing[i]) && !option_given(arguments, "baseline"))
            return FAIL(error, "--%s needs --baseline", comparing[i]);
    if (!option_given(arguments, "baseline"))
        option_is_idle(arguments, "allow-incomplete", "has no effect without a limit");
    if (format == FORMAT_MARKDOWN && !option_given(arguments, "baseline"))
        return FAIL(error, "--format markdown needs --baseline");
    const char *save = option_text(arguments, "save"), *raw = option_text(arguments, "raw");
    if (!save && !raw && format != FORMAT_JSON) {
        option_is_idle(arguments, "group", "has no effect without --save, --raw or --json");
        option_is_idle(arguments, "name", "has no effect without --save, --raw or --json");
    }
    if (save && raw && strcmp(save, raw) == 0)
        return FAIL(error, "--save and --raw name the same file");
    if (format != FORMAT_TEXT &&
        (is_standard_output(arguments, "save") || is_standard_output(arguments, "raw")))
        return FAIL(error, "the %s and a file named - would both go to standard output",
                    format == FORMAT_JSON ? "JSON" : "Markdown");
    return option_number(arguments, "worst", 0) <= MAX_WORST ||
           FAIL(error, "--worst takes at most %d", MAX_WORST);
}

// After a replay, a counter that has the name of such a metric wins.
static uint32_t metric_meant(const struct stats_run *run, const char *text) {
    struct catalog *catalog = run->analysis->catalog;
    uint32_t metric = metric_or_counter(catalog, text), name = string_find(&catalog->names, text);
    bool may_be_counter = name != NO_ID && metric_yields_to_counter(metric);
    for (uint32_t path = 1; may_be_counter && path < run->selection.path_count; path++)
        if (span_stats_find(run->selection.stats, path, FIRST_COUNTER + name))
            return FIRST_COUNTER + name;
    return metric;
}

// True if that changed the choice.
static bool read_metrics(struct stats_run *run) {
    struct stats_choice *choice = &run->choice;
    size_t count;
    const char **texts = option_texts(run->arguments, "metric", &count);
    bool is_changed = false;
    for (size_t i = 0; i < count; i++) {
        uint32_t metric = metric_meant(run, texts[i]), *chosen = ARRAY_AT(&choice->metrics, i);
        is_changed |= *chosen != metric;
        *chosen = metric;
        choice->options.keeps_latency |= metric == METRIC_LATENCY;
    }
    const char *sort = option_text(run->arguments, "sort") ?: texts[0];
    uint32_t worst_metric = sort ? metric_meant(run, sort) : METRIC_TIME;
    is_changed |= choice->options.worst_metric != worst_metric;
    choice->options.worst_metric = worst_metric;
    choice->options.keeps_latency |= worst_metric == METRIC_LATENCY;
    free(texts);
    return is_changed;
}

static bool select_spans(struct stats_run *run, struct error *error) {
    bool done = selection_build(&run->selection, run->analysis, &run->choice, error);
    if (!done || !read_metrics(run))
        return done;
    selection_release(&run->selection);
    return selection_build(&run->selection, run->analysis, &run->choice, error);
}

static bool read_choice(struct stats_run *run, struct error *error) {
    const struct arguments *arguments = run->arguments;
    struct stats_choice *choice = &run->choice;
    *choice = (struct stats_choice){
        .focus = option_text(arguments, "focus"),
        .depth = option_number(arguments, "depth", UINT64_MAX),
        .options.worst_count = option_number(arguments, "worst", DEFAULT_WORST),
        .options.keeps_latency = run->analysis->trace->has_tasks,
        .group = option_text(arguments, "group"),
        .name = option_text(arguments, "name"),
    };
    for (size_t i = 0; i < arguments->options.count; i++) {
        const struct given_option *option = &arguments->options.items[i];
        if (strcmp(option->spec->name, "max-growth") != 0)
            continue;
        struct error cause;
        // Whether a name is a counter's shows only in the replay, so either reading will do for
        // now.
        struct limit limit;
        bool is_valid = limit_parse_as_counter(&limit, option->text);
        choice->looks_up_paths |= limit.scope == NAMED_PATH;
        limit_release(&limit);
        is_valid |= limit_parse(&limit, option->text, &limit_context, &cause);
        choice->options.keeps_latency |= limit.quantity.metric == METRIC_LATENCY;
        choice->looks_up_paths |= limit.scope == NAMED_PATH;
        limit_release(&limit);
        if (!is_valid)
            return FAIL(error, "%s", cause.message);
    }
    read_metrics(run);
    return true;
}

static bool read_baseline(struct stats_run *run, struct error *error) {
    const char *path = option_text(run->arguments, "baseline");
    run->has_baseline = path != NULL;
    if (!path)
        return true;
    FILE *in = fopen(path, "re");
    if (!in)
        return FAIL(error, "cannot open the baseline %s: %s", path, strerror(errno));
    bool done = snapshot_read(&run->baseline, in, path, error);
    fclose(in);
    run->choice.options.keeps_latency |=
        string_find(&run->baseline.metric_keys, metric_infos[METRIC_LATENCY].key) != NO_ID;
    return done;
}

// Saving over the baseline would make a second try pass a limit that the first failed.
static bool open_output(const struct arguments *arguments, const char *option,
                        struct output_file *file, struct error *error) {
    const char *inputs[] = {arguments->files.items[0], option_text(arguments, "baseline")};
    return !option_given(arguments, option) ||
           output_file_open(file, option_text(arguments, option), inputs, inputs[1] ? 2 : 1, error);
}

static bool names_counter(const struct run_pair *pair, struct limit *limit, const char *text) {
    uint32_t name = limit_parse_as_counter(limit, text)
                        ? string_find(&pair->analysis->catalog->names, limit->counter)
                        : NO_ID;
    if (name != NO_ID && run_pair_compares(pair, FIRST_COUNTER + name))
        return true;
    limit_release(limit);
    return false;
}

static bool compare(struct stats_run *run, struct error *error) {
    struct run_pair *pair = &run->limits.pair;
    pair->analysis = run->analysis;
    pair->stats = run->selection.stats;
    pair->tree = run->selection.tree;
    pair->selection = &run->selection;
    pair->old = &run->baseline;
    run_pair_match(pair);
    const char **texts = option_texts(run->arguments, "max-growth", NULL);
    bool is_valid = comparison_build(&run->comparison, pair, error);
    for (const char **text = texts; *text && is_valid; text++) {
        struct ruling ruling = {0};
        is_valid = names_counter(pair, &ruling.limit, *text) ||
                   limit_parse(&ruling.limit, *text, &limit_context, error);
        ARRAY_PUSH(&run->limits.all, ruling);
    }
    free(texts);
    if (is_valid)
        limits_judge(&run->limits);
    return is_valid;
}

static bool write_files(struct stats_run *run, struct error *error) {
    if ((run->save.stream || run->raw.stream || run->limits.format == FORMAT_JSON) &&
        !check_json_size(&run->selection, error))
        return false;
    if (run->save.stream && !write_snapshot(&run->selection, run->save.stream, error))
        return false;
    return !run->raw.stream || write_raw_samples(&run->selection, run->raw.stream, error);
}

static bool commit(struct output_file *file, struct error *error) {
    bool done = !file->stream || output_file_commit(file, error);
    *file = (struct output_file){0};
    return done;
}

static void write_json(const struct stats_run *run, const struct node_order *order) {
    struct json *json = json_open(stdout);
    json_begin_object(json, NULL);
    json_stats_header(json, &run->selection, SNAPSHOT_KIND);
    json_stats_nodes(json, stdout, &run->selection, order, true);
    if (run->has_baseline) {
        json_comparison(json, &run->selection, &run->comparison, order);
        json_limits(json, &run->limits, NULL, NULL);
    }
    json_end_view(json);
}

// The trace, after the options that decide which spans it has and what they hold.
static char *tree_arguments(const struct arguments *arguments) {
    char *text = text_quote_for_shell(arguments->files.items[0]);
    for (size_t i = arguments->options.count; i-- > 0;)
        for (const struct option_spec *spec = trace_options; spec->name; spec++) {
            if (arguments->options.items[i].spec != spec || strcmp(spec->name, "thread") == 0)
                continue;
            char *value = text_quote_for_shell(arguments->options.items[i].text);
            char *longer = xasprintf("--%s %s %s", spec->name, value, text);
            free(value);
            free(text);
            text = longer;
        }
    return text;
}

static void print_text(const struct stats_run *run, const struct node_order *order, uint64_t top) {
    print_health(&run->analysis->health);
    if (run->has_baseline) {
        print_comparison(&run->selection, &run->comparison, order, top);
        print_limits(&run->limits);
    } else if (run->selection.node_count) {
        char *arguments = tree_arguments(run->arguments);
        print_statistics(&run->selection, order);
        print_worst(&run->selection, order, run->choice.options.worst_count, arguments);
        free(arguments);
    } else {
        print_paragraph(STYLE_PLAIN, "There are no spans; 'graph' shows the calls.");
    }
}

static void print_markdown(const struct stats_run *run) {
    struct changes changes = {0};
    for (enum statistic statistic = MEAN; statistic <= MEDIAN; statistic++)
        changes_collect(&changes, &run->limits.pair,
                        &(struct quantity){EVERY_METRIC, statistic, false}, false);
    changes_sort(&changes);
    print_limits_as_markdown(&run->limits, &run->analysis->health, &changes);
    changes_release(&changes);
}

static void show(const struct stats_run *run) {
    const struct arguments *arguments = run->arguments;
    if (is_standard_output(arguments, "save") || is_standard_output(arguments, "raw")) {
        print_health_to_stderr(&run->analysis->health);
        return;
    }
    if (run->limits.format == FORMAT_MARKDOWN) {
        print_markdown(run);
        return;
    }
    bool is_json = run->limits.format == FORMAT_JSON;
    bool is_brief = !is_json && !option_given(arguments, "all");
    uint64_t top = option_number(arguments, "top", is_brief ? BRIEF_NODES : UINT64_MAX);
    struct node_order order = order_by_weight(&run->selection, top, run->comparison.is_different);
    if (is_json)
        write_json(run, &order);
    else
        print_text(run, &order, top);
    node_order_release(&order);
}

static int perform(struct stats_run *run, struct error *error) {
    const struct arguments *arguments = run->arguments;
    if (!limits_open(&run->limits, error) || !check_options(arguments, run->limits.format, error))
        return STATUS_FAILED;
    run->analysis = open_trace(arguments, arguments->files.items[0], error);
    bool done = run->analysis && read_choice(run, error) && read_baseline(run, error) &&
                open_output(arguments, "save", &run->save, error) &&
                open_output(arguments, "raw", &run->raw, error) && select_spans(run, error) &&
                write_files(run, error) && (!run->has_baseline || compare(run, error)) &&
                commit(&run->save, error) && commit(&run->raw, error);
    if (!done)
        return STATUS_FAILED;
    show(run);
    return limits_status(&run->limits, error);
}

static int run_stats(const struct arguments *arguments, struct error *error) {
    struct stats_run run = {.arguments = arguments, .limits.arguments = arguments};
    int status = perform(&run, error);
    output_file_discard(&run.save);
    output_file_discard(&run.raw);
    limits_release(&run.limits);
    comparison_release(&run.comparison);
    snapshot_release(&run.baseline);
    selection_release(&run.selection);
    free(run.choice.metrics.items);
    analysis_close(run.analysis);
    return status;
}

static const struct option_spec options[] = {
    {"metric", 0, OPTION_TEXT, "METRIC", "only this metric or counter; may be repeated"},
    {"sort", 0, OPTION_TEXT, "METRIC",
     "rank nodes and instances by this (default: the first --metric, or time)"},
    {"worst", 0, OPTION_NUMBER, "N", "show the N worst instances (default: 3)"},
    {"focus", 0, OPTION_TEXT, "PATH", "only 'a > b' and the nodes below it"},
    {"depth", 0, OPTION_POSITIVE, "N", "only N levels"},
    {"top", 0, OPTION_POSITIVE, "N", "show only N nodes (default in text: 20)"},
    {"all", 0, OPTION_FLAG, NULL, "show every node, as --json does"},
    {"save", 0, OPTION_TEXT, "FILE", "write a snapshot, for --baseline"},
    {"group", 0, OPTION_TEXT, "TEXT", "the group that the files say they belong to"},
    {"name", 0, OPTION_TEXT, "TEXT", "the name that the files carry"},
    {"raw", 0, OPTION_TEXT, "FILE", "write each instance's values, by outermost iteration"},
    {"baseline", 0, OPTION_TEXT, "FILE", "compare with this snapshot"},
    {0},
};

const struct command stats_command = {
    .name = "stats",
    .summary = "show how each span's instances vary, and compare with a baseline",
    .operands = "TRACE",
    .description = "The metrics are time, allocations, bytes, persistent, the program's "
                   "counters, and with tasks latency. With SPANTRACE_METRICS there are also "
                   "cpu-time, page-faults, "
                   "context-switches, cycles, instructions, ipc, cache-misses, branch-misses and "
                   "user-faults. A limit is on the median, unless it names a statistic or its path "
                   "is *, which means each span's total.",
    .options = {options, growth_options, limit_options, trace_options, json_options},
    .examples = {{"stats --sort bytes trace.zst", "the instances that allocated the most"},
                 {"stats --save base.json --name v1.2 trace.zst", "keep a baseline"},
                 {"stats --baseline base.json --max-growth '*:bytes=10%' --max-growth p99.time=20% "
                  "trace.zst",
                  "fail if any span allocates more in all, or has a slower tail"}},
    .min_files = 1,
    .max_files = 1,
    .run = run_stats,
};
