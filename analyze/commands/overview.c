// The overview: one screen of health, totals, leaks, the graph, the top sites and what to run next.
#include "analyze/cli/options/follow.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/costs/flat.h"
#include "analyze/model/costs/top_sites.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/model/patching/suggestions.h"
#include "analyze/present/leaks/findings.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/outline.h"
#include "analyze/present/processes.h"
#include "analyze/present/totals.h"
#include "analyze/support/text.h"

enum {
    SPAN_ROWS = 10,
    SPANS_WITH_NODES = 1000, // more than the rows, since names decide among equal times
    CALL_ROWS = 12,
    SITE_ROWS = 8,
    CPU_ROWS = 8,
    PROCESS_ROWS = 4,
    SUSPECT_ROWS = 3
};

struct overview {
    const char *path;
    bool is_json;
    struct analysis *analysis;
    struct blame *blame;
    struct cost_table table;
    struct top_sites top;
    struct cost_tree *functions; // these two are empty without CPU samples
    struct flat hottest;
    struct suggested_spans suggested;
    struct leaks *leaks;
    struct resident_gaps gaps;
    struct resident_gap gap; // of no width unless fragmentation is the larger problem
};

static void print_heading(const char *heading) {
    putchar('\n');
    print_line(STYLE_ACCENT, "%s", heading);
}

static void print_leaks(const struct leaks *leaks, struct missing_names *missing) {
    putchar('\n');
    print_conclusion(leaks, STYLE_ACCENT);
    print_suspects(leaks, (struct suspect_list){SUSPECT_ROWS, .is_brief = true}, missing);
    print_settled_sites(leaks);
}

static struct resident_gap larger_gap(const struct resident_gaps *gaps, const struct leaks *leaks) {
    struct resident_gap gap = widest_fragmentation_gap(gaps);
    uint64_t growth_bytes = 0;
    for (size_t i = 0; i < leaks->suspect_count; i++)
        add_saturating(&growth_bytes, leaks->findings.items[i].growth_bytes);
    return gap.width_bytes > growth_bytes ? gap : (struct resident_gap){0};
}

static void print_gap(const struct resident_gap *gap) {
    print_heading("Resident size outgrows the heap");
    print_paragraph(STYLE_PLAIN,
                    "%s was resident where %s was traced. 'spananalyze fragmentation' shows what "
                    "keeps the pages in use.",
                    format_bytes(gap->resident_bytes).text, format_bytes(gap->traced_bytes).text);
}

static void print_graph(struct overview *overview, struct costs *whole) {
    bool has_spans = overview->table.has_spans;
    struct tree_settings settings = {has_spans ? BY_SPAN : BY_STACK, overview->blame,
                                     .most_spans = SPANS_WITH_NODES};
    struct cost_tree *tree = cost_tree_build(overview->analysis, &overview->table, &settings);
    struct sort_key sort = {.metric = has_spans ? METRIC_TIME : METRIC_ALLOCATED_BYTES};
    struct outline_limits limits = outline_unlimited(sort);
    limits.rows = has_spans ? SPAN_ROWS : CALL_ROWS;
    limits.folds_chains = true;
    limits.hides_zeros = !has_spans && overview->table.cpu_sites.count;
    *whole = *node_total(tree, ROOT_NODE);
    struct outline_style style = {graph_columns(tree->kind), sort, *whole, false};
    struct outline outline;
    outline_build(&outline, tree, &(uint32_t){ROOT_NODE}, 1, &limits);
    outline_drop_small_sums(&outline, tree, sort.metric, NO_LIMIT);
    print_heading(has_spans                 ? "Spans"
                  : outline.has_folded_rows ? "Calls (the program marks no spans; " FOLD_MARK
                                              " skips a chain of callers)"
                                            : "Calls (the program marks no spans)");
    print_outline(overview->analysis->catalog, tree, &outline, &style);
    outline_release(&outline);
    if (!has_spans)
        overview->suggested = suggest_spans(overview->analysis, tree,
                                            overview->functions ? METRIC_CPU : METRIC_ALLOCATIONS);
    cost_tree_destroy(tree);
}

static const char *site_name(const struct top_site *site) {
    return site->is_own ? site->source.function->short_name : RUNTIME_SITE;
}

static void print_sites(const struct top_sites *top, const struct costs *whole) {
    static const struct cost_column defaults[] = {
        {METRIC_LIVE_BYTES, true, 1},
        {METRIC_ALLOCATED_BYTES, true, 1},
        {METRIC_ALLOCATIONS, true, 1},
        {METRIC_TEMPORARY_ALLOCATIONS, true, 4},
        {0},
    };
    struct sort_key sort = {.metric = METRIC_PEAK_BYTES, .by_self = true};
    struct cost_columns columns = choose_columns(defaults, &sort, whole, false);
    struct table table = {0};
    table_add_column(&table, "function", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    add_cost_columns(&table, &columns, false);
    for (size_t i = 0; i < top->sites.count; i++) {
        const struct top_site *site = &top->sites.items[i];
        table_text(&table, site_name(site));
        add_location_cell(&table, site->source.file, site->source.line);
        add_cost_cells(&table, &columns, &site->costs, NULL);
    }
    char *heading = xasprintf("Top sites, of %s", format_count(top->line_count).text);
    print_heading(heading);
    free(heading);
    table_print(&table);
}

static void find_hottest(struct overview *overview) {
    if (!overview->table.cpu_sites.count)
        return;
    struct tree_settings settings = {BY_STACK, overview->blame, .with_lines = false};
    overview->functions = cost_tree_build(overview->analysis, &overview->table, &settings);
    struct focus all;
    focus_find(overview->functions, NULL, &all, &(struct error){0});
    flat_build(&overview->hottest, overview->functions, &all, NULL, NO_LIMIT,
               &(struct sort_key){METRIC_CPU, .by_self = true});
    focus_release(&all);
}

static size_t count_hottest(const struct flat *flat) {
    size_t count = 0;
    while (count < CPU_ROWS && count < flat->rows.count &&
           flat->rows.items[count].self.value[METRIC_CPU])
        count++;
    return count;
}

static void print_hottest(const struct flat *flat) {
    static const struct cost_column defaults[] = {{METRIC_CPU, false, 1}, {0}};
    struct cost_columns columns = choose_columns(
        defaults, &(struct sort_key){METRIC_CPU, .by_self = true}, &flat->sum, false);
    struct table table = {0};
    table_add_column(&table, "function", COLUMN_NAME, KEEP_COLUMN);
    add_cost_columns(&table, &columns, true);
    for (size_t i = 0; i < count_hottest(flat); i++) {
        table_text(&table, flat->rows.items[i].label->short_name);
        add_cost_cells(&table, &columns, &flat->rows.items[i].self, &flat->rows.items[i].total);
    }
    print_heading("CPU time");
    table_print(&table);
}

static void json_hottest(struct json *json, const struct flat *flat) {
    json_begin_array(json, "top_cpu_functions");
    for (size_t i = 0; i < count_hottest(flat); i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", flat->rows.items[i].label->name);
        json_costs(json, "self", &flat->rows.items[i].self, METRIC_COUNT);
        json_costs(json, "total", &flat->rows.items[i].total, METRIC_COUNT);
        json_end_object(json);
    }
    json_end_array(json);
}

// Not a table: a command is of no use once it is cut.
static void print_step(const char *command, const char *trace, const char *purpose) {
    enum { COMMAND_WIDTH = 33 };
    size_t used = print_styled(STYLE_PLAIN, "spananalyze %s %s", command, trace);
    int gap = COMMAND_WIDTH - (int)text_width(command) + 2;
    if (used + gap + text_width(purpose) <= terminal_width())
        print_styled(STYLE_DIM, "%*s%s", gap, "", purpose);
    putchar('\n');
}

static void print_suggestion(const struct overview *overview) {
    enum { LONGEST_COMMAND_BYTES = 400 };
    const char *command = overview->analysis->trace->processes.items[0].shell_command;
    print_styled(STYLE_PLAIN, "spananalyze record");
    for (size_t i = 0; i < overview->suggested.count; i++) {
        char *quoted = text_quote_for_shell(overview->suggested.names[i]);
        print_styled(STYLE_PLAIN, " --span %s", quoted);
        free(quoted);
    }
    print_styled(STYLE_PLAIN, " -- %s",
                 command && strlen(command) <= LONGEST_COMMAND_BYTES ? command : "COMMAND");
    print_styled(STYLE_DIM, "  # by unit of work");
    putchar('\n');
}

static void print_next_steps(const struct overview *overview) {
    char *trace = text_quote_for_shell(overview->path);
    print_heading("Next");
    if (overview->gap.width_bytes)
        print_step("fragmentation", trace, "# what pins the pages");
    if (overview->functions)
        print_step(overview->table.has_spans ? "graph --by both --sort cpu" : "graph --sort cpu",
                   trace, "# where the time went");
    print_step("leaks", trace, "# what leaks or grows");
    print_step("bottom-up --by stack --sort peak", trace, "# who held the peak");
    if (overview->table.has_spans)
        print_step("bottom-up --sort persistent", trace, "# which spans kept it");
    print_step("report -o report.html", trace, "# all, in a browser");
    free(trace);
}

static struct missing_names find_missing_names(const struct overview *overview) {
    struct missing_names missing = {.analysis = overview->analysis};
    for (size_t i = 0; i < overview->leaks->suspect_count && i < SUSPECT_ROWS; i++)
        missing_names_add(&missing, overview->leaks->findings.items[i].site.source.function);
    for (size_t i = 0; i < overview->top.sites.count; i++)
        if (overview->top.sites.items[i].is_own)
            missing_names_add(&missing, overview->top.sites.items[i].source.function);
    for (size_t i = 0; i < count_hottest(&overview->hottest); i++)
        missing_names_add(&missing, overview->hottest.rows.items[i].label->function);
    return missing;
}

static void print_text(struct overview *overview) {
    struct costs whole = {0};
    print_health(&overview->analysis->health);
    print_totals(overview->analysis);
    if (count_chosen_processes(overview->analysis) > 1) {
        print_heading("Processes");
        print_processes(overview->analysis, PROCESS_ROWS);
    }
    if (overview->gap.width_bytes)
        print_gap(&overview->gap);
    struct missing_names missing = find_missing_names(overview);
    print_leaks(overview->leaks, &missing);
    if (overview->functions)
        print_hottest(&overview->hottest);
    if (overview->table.has_spans || overview->top.sites.count)
        print_graph(overview, &whole);
    if (overview->top.sites.count)
        print_sites(&overview->top, &whole);
    print_missing_names(&missing);
    print_next_steps(overview);
    if (overview->suggested.count)
        print_suggestion(overview);
}

static void write_json(const struct overview *overview) {
    struct json *json = json_begin_view(&overview->analysis->health);
    json_summary(json, overview->analysis);
    json_begin_array(json, "top_sites");
    for (size_t i = 0; i < overview->top.sites.count; i++) {
        const struct top_site *site = &overview->top.sites.items[i];
        json_begin_object(json, NULL);
        json_string(json, "function", site->is_own ? site->source.function->name : site_name(site));
        json_string(json, "file", site->source.file);
        json_uint(json, "line", site->source.line);
        json_costs(json, "self", &site->costs, METRIC_COUNT);
        json_end_object(json);
    }
    json_end_array(json);
    if (overview->functions)
        json_hottest(json, &overview->hottest);
    json_begin_array(json, "findings");
    for (size_t i = 0; i < overview->leaks->suspect_count && i < SUSPECT_ROWS; i++)
        json_finding(json, overview->leaks, &overview->leaks->findings.items[i]);
    json_end_array(json);
    json_uint(json, "resident_gap_bytes", overview->gap.width_bytes);
    struct missing_names missing = find_missing_names(overview);
    json_missing_names(json, &missing);
    json_end_view(json);
}

static void show(void *context) {
    struct overview *overview = context;
    overview->gap = larger_gap(&overview->gaps, overview->leaks);
    overview->top =
        find_top_sites(overview->analysis, overview->blame, &overview->table, SITE_ROWS);
    find_hottest(overview);
    if (overview->is_json)
        write_json(overview);
    else
        print_text(overview);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct overview overview = {arguments->files.items[0],
                                .is_json = option_given(arguments, "json")};
    overview.analysis = open_trace(arguments, overview.path, error);
    if (!overview.analysis)
        return STATUS_FAILED;
    overview.blame = open_blame(arguments, overview.analysis);
    struct leak_settings settings = {.ignores_frees = !overview.is_json};
    overview.leaks = leaks_create(overview.analysis, overview.blame, &settings);
    overview.gaps = (struct resident_gaps){.analysis = overview.analysis, .is_silent = true};
    struct model models[] = {resident_gaps_model(&overview.gaps), cost_table_model(&overview.table),
                             LEAK_MODELS(overview.leaks)};
    bool done = build_and_show(arguments, overview.analysis,
                               &(struct view){models, COUNT_OF(models), show, &overview}, error);
    free(overview.gaps.processes.items);
    free(overview.top.sites.items);
    flat_release(&overview.hottest);
    cost_tree_destroy(overview.functions);
    leaks_abandon(overview.leaks);
    blame_destroy(overview.blame);
    cost_table_release(&overview.table);
    analysis_close(overview.analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

const struct command overview_command = {
    .name = "overview",
    .summary = "show the most important facts on one screen (the default)",
    .operands = "TRACE",
    .options = {window_options, follow_options, blame_options, trace_options, json_options},
    .examples = {{"trace.zst", "health, totals, leaks, the graph and the top sites"},
                 {"--follow trace.zst", "the same, while the program runs"},
                 {"graph trace.zst", "time and memory by span"},
                 {"bottom-up --by stack --sort peak trace.zst",
                  "the lines that held the heap at its peak"},
                 {"leaks trace.zst", "what leaks or keeps growing"},
                 {"record -- make -j4", "trace a command and all that it starts"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
