// The leaks view: the suspects with their evidence, a summary of the rest, and the limit for CI.
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/leaks/suppressions.h"
#include "analyze/model/leaks/verdict.h"
#include "analyze/model/naming/span_paths.h"
#include "analyze/present/costs.h"
#include "analyze/present/leaks/findings.h"

#include <string.h>

enum { DEFAULT_TOP = 10, HEALTHY_ROWS = 3, SUSPECTS_ON_A_SCREEN = 3 };

// The findings that are not suspects, as the summary divides them.
enum healthy_kind { KIND_BOUNDED, KIND_ONE_TIME, KIND_RUNTIME, KIND_COUNT };

static const struct option_spec leaks_options[] = {
    {"all", 0, OPTION_FLAG, NULL, "list the bounded, one-time and runtime sites too"},
    {"top", 0, OPTION_POSITIVE, "N", "at most N findings; in text, N of each kind (default 10)"},
    {"suppressions", 0, OPTION_TEXT, "FILE",
     "hide what matches the file's leak:PATTERN and span:PATTERN lines; may be repeated"},
    {"fail-on", 0, OPTION_TEXT, "VERDICTS",
     "exit with status 1 if a finding that is not unsure has one of these verdicts, as in "
     "leaked,growing"},
    {"allow-incomplete", 0, OPTION_FLAG, NULL, "let an incomplete trace pass --fail-on"},
    {0},
};

static bool parse_verdicts(const char *text, bool fails[VERDICT_COUNT], struct error *error) {
    do {
        text += strspn(text, " ");
        size_t length = strcspn(text, ", "), verdict = 0;
        while (verdict < VERDICT_COUNT && (strlen(verdict_names[verdict]) != length ||
                                           strncmp(text, verdict_names[verdict], length) != 0))
            verdict++;
        if (verdict == VERDICT_COUNT)
            return FAIL(error, "--fail-on: '%.*s' is not leaked, growing, bounded or one-time",
                        (int)length, text);
        fails[verdict] = true;
        text += length;
    } while (*text++);
    return true;
}

static bool read_options(const struct arguments *arguments, bool fails[VERDICT_COUNT],
                         struct suppressions *suppressions, struct error *error) {
    for (size_t i = 0; i < arguments->options.count; i++) {
        const struct given_option *option = &arguments->options.items[i];
        if (strcmp(option->spec->name, "fail-on") == 0 &&
            !parse_verdicts(option->text, fails, error))
            return false;
        if (strcmp(option->spec->name, "suppressions") == 0 &&
            !suppressions_load(suppressions, option->text, error))
            return false;
    }
    return true;
}

static enum healthy_kind kind_of(const struct finding *finding) {
    if (finding->is_runtime)
        return KIND_RUNTIME;
    return finding->verdict == VERDICT_BOUNDED ? KIND_BOUNDED : KIND_ONE_TIME;
}

static void add_healthy_row(struct table *table, const struct leaks *leaks, const char *kind,
                            const struct finding *finding) {
    const struct catalog *catalog = leaks->analysis->catalog;
    char *path = span_path_text(catalog, finding->path);
    table_text(table, kind);
    table_number(table, format_bytes(finding->held_bytes));
    table_number(table, with_error(format_bytes(finding->live_bytes), finding->live_bytes,
                                   finding->live_bytes_variance));
    table_number(table, format_count(finding->live_blocks));
    table_text(table, finding->site.source.function->short_name);
    add_location_cell(table, finding->site.source.file, finding->site.source.line);
    table_text(table, path);
    table_text(table, finding->pool == HEAP_POOL
                          ? ""
                          : catalog_name(catalog, catalog->pools.items[finding->pool]));
    const struct trace *trace = leaks->analysis->trace;
    if (trace->processes.count > 1)
        table_format(table, "%u", trace->processes.items[finding->process].pid);
    table_end_row(table);
    free(path);
}

// Unless all are asked for, the runtime's sites and the small ones of start-up are only summed.
static bool deserves_row(const struct leaks *leaks, const struct finding *finding, uint64_t rows) {
    uint64_t tenth_of_peak = leaks->peak_bytes / 10;
    return finding->is_major || (rows < HEALTHY_ROWS && !finding->is_runtime &&
                                 (finding->verdict == VERDICT_BOUNDED ||
                                  is_large((double)finding->held_bytes, tenth_of_peak)));
}

static void add_healthy_rows(struct table *table, const struct leaks *leaks, enum healthy_kind kind,
                             bool lists_all, uint64_t top) {
    static const char *const names[KIND_COUNT] = {"bounded", "one-time", "runtime"};
    struct finding rest = {0};
    uint64_t rows = 0, count = 0;
    for (size_t i = leaks->suspect_count; i < leaks->findings.count; i++) {
        const struct finding *finding = &leaks->findings.items[i];
        if (kind_of(finding) != kind)
            continue;
        if (lists_all ? rows < top : deserves_row(leaks, finding, rows)) {
            rows++;
            add_healthy_row(table, leaks, names[kind], finding);
            continue;
        }
        count++;
        add_saturating(&rest.held_bytes, finding->held_bytes);
        add_saturating(&rest.live_bytes, finding->live_bytes);
        rest.live_bytes_variance += finding->live_bytes_variance;
        rest.live_blocks += finding->live_blocks;
    }
    if (!count)
        return;
    table->style = STYLE_DIM;
    table_text(table, names[kind]);
    table_number(table, format_bytes(rest.held_bytes));
    table_number(table, with_error(format_bytes(rest.live_bytes), rest.live_bytes,
                                   rest.live_bytes_variance));
    table_number(table, format_count(rest.live_blocks));
    table_format(table, "%s %ssite%s", format_count(count).text, rows ? "more " : "",
                 plural(count));
    table_end_row(table);
    table->style = STYLE_PLAIN;
}

static void print_healthy(const struct leaks *leaks, bool lists_all, uint64_t top) {
    if (leaks->findings.count == leaks->suspect_count)
        return;
    putchar('\n');
    print_line(STYLE_ACCENT, "%s%s",
               leaks->analysis->trace->sample_interval_bytes
                   ? "Held, with no growth that stands out of the samples"
                   : "Held, and not suspected",
               lists_all ? "" : " (--all lists every site)");
    struct table table = {0};
    table_add_column(&table, "verdict", COLUMN_WORD, KEEP_COLUMN);
    table_add_column(&table, "held", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "live at end", COLUMN_NUMBER, 1);
    table_add_column(&table, "blocks", COLUMN_NUMBER, 4);
    table_add_column(&table, "function", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "span", COLUMN_TEXT, 3);
    table_add_column(&table, "pool", COLUMN_TEXT, KEEP_COLUMN);
    table_add_column(&table, "pid", COLUMN_NUMBER, 2);
    for (enum healthy_kind kind = 0; kind < KIND_COUNT; kind++)
        add_healthy_rows(&table, leaks, kind, lists_all, top);
    table_print(&table);
}

static void print_suppressions(const struct suppressions *suppressions) {
    if (!suppressions->lines.count)
        return;
    putchar('\n');
    print_line(STYLE_ACCENT, "Suppressions");
    for (size_t i = 0; i < suppressions->lines.count; i++) {
        const struct suppression *line = &suppressions->lines.items[i];
        if (!line->findings)
            print_paragraph(STYLE_WARNING, "%s:%u: %s hid nothing", line->file, line->line,
                            line->text);
        else
            print_paragraph(STYLE_PLAIN,
                            "%s:%u: %s hid %s finding%s (%s leaked or growing) that held %s",
                            line->file, line->line, line->text, format_count(line->findings).text,
                            plural(line->findings), format_count(line->suspects).text,
                            format_bytes(line->held_bytes).text);
    }
}

static void print_text(const struct arguments *arguments, const struct leaks *leaks) {
    bool lists_all = option_given(arguments, "all");
    uint64_t top = option_number(arguments, "top", lists_all ? UINT64_MAX : DEFAULT_TOP);
    print_health(&leaks->analysis->health);
    print_conclusion(leaks, STYLE_BOLD);
    if (leaks->suspect_count > SUSPECTS_ON_A_SCREEN)
        print_settled_sites(leaks);
    struct missing_names missing = {.analysis = leaks->analysis};
    struct suspect_list list = {top, .is_exact = lists_all || option_given(arguments, "top")};
    size_t left = print_suspects(leaks, list, &missing);
    if (left) {
        putchar('\n');
        print_line(STYLE_DIM, "… and %s more (--top N shows them)", format_count(left).text);
    }
    print_healthy(leaks, lists_all, top);
    print_suppressions(leaks->settings.suppressions);
    print_missing_names(&missing);
}

static void json_suppression(struct json *json, const struct suppression *line) {
    json_begin_object(json, NULL);
    json_string(json, "file", line->file);
    json_uint(json, "line", line->line);
    json_string(json, "text", line->text);
    json_uint(json, "findings", line->findings);
    json_uint(json, "suspects", line->suspects);
    json_uint(json, "live_blocks", line->live_blocks);
    json_uint(json, "live_bytes", line->live_bytes);
    json_uint(json, "held_bytes", line->held_bytes);
    json_lost_sums(json, &line->lost);
    json_end_object(json);
}

static void write_json(const struct arguments *arguments, const struct leaks *leaks) {
    struct json *json = json_begin_view(&leaks->analysis->health);
    char *conclusion = leaks_conclusion(leaks);
    json_string(json, "conclusion", conclusion);
    free(conclusion);
    sentence_list notes = leaks_notes(leaks);
    json_begin_array(json, "notes");
    for (size_t i = 0; i < notes.count; i++) {
        json_string(json, NULL, notes.items[i]);
        free(notes.items[i]);
    }
    free(notes.items);
    json_end_array(json);
    json_boolean(json, "too_short", leaks->is_too_short);
    json_boolean(json, "scanned", leaks_are_scanned(leaks));
    json_lost_sums(json, &leaks->lost);
    uint64_t top = option_number(arguments, "top", UINT64_MAX);
    json_begin_array(json, "findings");
    struct missing_names missing = {.analysis = leaks->analysis};
    for (size_t i = 0; i < leaks->findings.count && i < top; i++) {
        json_finding(json, leaks, &leaks->findings.items[i]);
        missing_names_add(&missing, leaks->findings.items[i].site.source.function);
    }
    json_end_array(json);
    json_missing_names(json, &missing);
    json_begin_array(json, "suppressions");
    for (size_t i = 0; i < leaks->settings.suppressions->lines.count; i++)
        json_suppression(json, &leaks->settings.suppressions->lines.items[i]);
    json_end_array(json);
    json_end_view(json);
}

static bool passes(const struct arguments *arguments, const struct leaks *leaks,
                   const bool fails[VERDICT_COUNT], struct error *error) {
    const struct finding *worst = NULL;
    size_t count = 0;
    for (size_t i = 0; i < leaks->findings.count; i++) {
        const struct finding *finding = &leaks->findings.items[i];
        if (fails[finding->verdict] && !finding->is_runtime &&
            finding->certainty != CERTAINTY_UNSURE && count++ == 0)
            worst = finding;
    }
    if (worst) {
        char *site = source_text(&worst->site.source);
        error_set(error, "--fail-on: %zu finding%s; the worst is %s, %s in %s", count,
                  plural(count), verdict_names[worst->verdict],
                  format_bytes(worst->growth_bytes ? worst->growth_bytes : worst->held_bytes).text,
                  site);
        free(site);
        return false;
    }
    if (option_given(arguments, "fail-on") && leaks->analysis->health.incomplete &&
        !option_given(arguments, "allow-incomplete"))
        return FAIL(error, "--fail-on could not be checked, as the trace is incomplete; "
                           "--allow-incomplete lets it pass");
    if (option_given(arguments, "fail-on") && leaks_lack_samples(leaks))
        return FAIL(error, "--fail-on could not be checked, as the run has too few samples to tell "
                           "what grows; record with a smaller SPANTRACE_SAMPLE, or without it");
    return true;
}

// Each row spells out its span path, so a deep recursion can ask for terabytes.
static bool check_output_size(const struct arguments *arguments, const struct leaks *leaks,
                              struct error *error) {
    enum { MAX_PATH_NAMES = 50000000 };
    uint64_t top = option_number(arguments, "top", UINT64_MAX), names = 0;
    if (!option_given(arguments, "json") && !option_given(arguments, "all"))
        return true;
    for (size_t i = 0; i < leaks->findings.count && i < top; i++)
        names += leaks->analysis->catalog->paths.items[leaks->findings.items[i].path].depth;
    return names <= MAX_PATH_NAMES ||
           FAIL(error, "the findings' span paths hold over 50 million names: use --top");
}

static int show(const struct arguments *arguments, struct leaks *leaks,
                const bool fails[VERDICT_COUNT], struct error *error) {
    if (!BUILD_MODELS(leaks->analysis, error, LEAK_MODELS(leaks)) ||
        !check_output_size(arguments, leaks, error))
        return STATUS_FAILED;
    struct model distinctions = distinctions_model(leaks);
    if (is_model(distinctions) && !BUILD_MODELS(leaks->analysis, error, distinctions))
        return STATUS_FAILED;
    if (option_given(arguments, "json"))
        write_json(arguments, leaks);
    else
        print_text(arguments, leaks);
    return passes(arguments, leaks, fails, error) ? STATUS_DONE : STATUS_LIMIT;
}

static int run(const struct arguments *arguments, struct error *error) {
    bool fails[VERDICT_COUNT] = {false};
    struct suppressions suppressions = {0};
    struct analysis *analysis = read_options(arguments, fails, &suppressions, error)
                                    ? open_trace(arguments, arguments->files.items[0], error)
                                    : NULL;
    int status = STATUS_FAILED;
    if (analysis) {
        struct blame *blame = open_blame(arguments, analysis);
        struct leak_settings settings = {.suppressions = &suppressions, .will_explain = true};
        struct leaks *leaks = leaks_create(analysis, blame, &settings);
        status = show(arguments, leaks, fails, error);
        leaks_abandon(leaks);
        blame_destroy(blame);
    }
    analysis_close(analysis);
    suppressions_release(&suppressions);
    return status;
}

const struct command leaks_command = {
    .name = "leaks",
    .summary = "prove what is lost, and name the lines that keep growing",
    .operands = "TRACE",
    .description = "Gives each allocation site a verdict. It is leaked if a scan found no pointer "
                   "to its blocks, or, without a scan, if they accumulate and are never freed; "
                   "growing if it accumulates until the work ends; bounded if it levels off; "
                   "one-time if it belongs to start-up.",
    .options = {leaks_options, window_options, blame_options, trace_options, json_options},
    .examples = {{"leaks trace.zst", "the suspects, with their evidence"},
                 {"leaks --skip 'sds*' trace.zst", "blame the callers of a string library"},
                 {"leaks --fail-on leaked,growing --suppressions known.supp trace.zst",
                  "fail a build on a new leak"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
