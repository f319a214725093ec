// `fragmentation`: which sites and sizes keep nearly empty pages in use, and what to do about it.
#include "analyze/model/fragmentation/fragmentation.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/present/costs.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/processes.h"

#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_ROWS = 10,
    SIZE_ROWS = 6,
    // A kind of waste gets its remedy if it is this much, and this share of the memory in use.
    MIN_WASTE_BYTES = 1 << 20,
    MIN_WASTE_SHARE = 5,
    MAX_REMEDIES = 4,
};

struct view {
    const struct arguments *arguments;
    struct analysis *analysis;
    const struct trace_process *process;
    bool has_other_cause; // a warning says what else is resident
    struct fragmentation found;
    struct missing_names missing;
};

// The greatest waste first. Returns how many there are.
static size_t choose_remedies(const struct view *view, const char *remedies[MAX_REMEDIES]) {
    const struct fragmentation *found = &view->found;
    const struct allocator *allocator = found->allocator;
    uint32_t threads = view->analysis->result->processes[found->moment.process].thread_count;
    uint64_t kept_bytes = view->has_other_cause ? 0 : found->other_bytes;
    struct {
        uint64_t bytes;
        const char *remedy;
    } wastes[MAX_REMEDIES] = {
        {found->whole.pinned_bytes - found->overhead_bytes, allocator->pinned_remedy},
        {found->overhead_bytes,
         "Headers and rounding take much of the heap. Allocate small objects "
         "together, in arrays or from a pool."},
        {kept_bytes, allocator->kept_remedy},
        {threads > 1 && allocator->threads_remedy ? kept_bytes : 0, allocator->threads_remedy}};
    uint64_t used_bytes = found->whole.live_bytes + found->whole.pinned_bytes + kept_bytes;
    size_t count = 0;
    for (; count < MAX_REMEDIES; count++) {
        size_t worst = 0;
        for (size_t i = 1; i < MAX_REMEDIES; i++)
            worst = wastes[i].bytes > wastes[worst].bytes ? i : worst;
        if (wastes[worst].bytes < MAX(MIN_WASTE_BYTES, used_bytes / MIN_WASTE_SHARE))
            break;
        remedies[count] = wastes[worst].remedy;
        wastes[worst].bytes = 0;
    }
    return count;
}

static void write_pinning(struct json *json, const struct pinning *pinning) {
    json_uint(json, "live_bytes", pinning->live_bytes);
    json_uint(json, "live_blocks", pinning->live_blocks);
    json_uint(json, "pinned_bytes", pinning->pinned_bytes);
    json_uint(json, "sparse_bytes", pinning->sparse_bytes);
    json_uint(json, "min_bytes", pinning->least_bytes);
    json_uint(json, "max_bytes", pinning->greatest_bytes);
}

static void write_json(struct view *view) {
    const struct fragmentation *found = &view->found;
    struct json *json = json_begin_view(&view->analysis->health);
    json_uint(json, "pid", view->process->pid);
    json_uint(json, "time_ns", found->moment.at.time_ns);
    json_string(json, "allocator", view->process->allocator);
    json_uint(json, "page_bytes", view->process->page_bytes);
    json_uint(json, "resident_data_bytes", found->moment.data_bytes);
    json_uint(json, "mapped_bytes", found->moment.mapped_bytes);
    json_uint(json, "overhead_bytes", found->overhead_bytes);
    json_uint(json, "other_bytes", found->other_bytes);
    write_pinning(json, &found->whole);
    json_begin_array(json, "sites");
    uint64_t top = option_number(view->arguments, "top", UINT64_MAX);
    for (size_t i = 0; i < found->sites.count && i < top; i++) {
        const struct blamed_frame *site = &found->sites.items[i].site;
        json_begin_object(json, NULL);
        json_string(json, "function", site->is_own ? site->source.function->name : RUNTIME_SITE);
        json_string(json, "file", site->source.file);
        json_uint(json, "line", site->source.line);
        write_pinning(json, &found->sites.items[i].sum);
        json_end_object(json);
        missing_names_add(&view->missing, site->is_own ? site->source.function : NULL);
    }
    json_end_array(json);
    json_begin_array(json, "sizes");
    for (size_t i = 0; i < found->sizes.count && i < top; i++) {
        json_begin_object(json, NULL);
        write_pinning(json, &found->sizes.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    const char *remedies[MAX_REMEDIES];
    json_begin_array(json, "remedies");
    for (size_t i = 0, count = choose_remedies(view, remedies); i < count; i++)
        json_string(json, NULL, remedies[i]);
    json_end_array(json);
    json_missing_names(json, &view->missing);
    json_end_view(json);
}

static void print_heading(const struct view *view) {
    const struct process_moment *moment = &view->found.moment;
    bool is_chosen = view->analysis->options.has_to;
    print_paragraph(STYLE_BOLD, "Process %u (%s) at %s%s", view->process->pid,
                    basename(view->process->executable), format_duration(moment->at.time_ns).text,
                    is_chosen                               ? ""
                    : !moment->is_end                       ? ", when it wasted the most"
                    : view->process->end == PROCESS_RUNNING ? ", where the trace ends"
                                                            : ", its end");
    if (count_chosen_processes(view->analysis) > 1)
        print_paragraph(STYLE_DIM, "It is the worst of %s processes; --pid shows another.",
                        format_count(count_chosen_processes(view->analysis)).text);
}

// Takes `meaning`.
static void print_amount(const char *name, uint64_t bytes, char *meaning) {
    size_t used = print_styled(STYLE_PLAIN, "%-9s", name);
    used += print_styled(STYLE_BOLD, "%9s  ", format_bytes(bytes).text);
    print_wrapped(meaning, used, terminal_width());
    free(meaning);
}

static void print_amounts(const struct fragmentation *found) {
    if (found->moment.data_bytes)
        print_amount("resident", found->moment.data_bytes, xstrdup("without mapped files"));
    print_amount("heap", found->whole.live_bytes,
                 xasprintf("in %s block%s", format_count(found->whole.live_blocks).text,
                           plural(found->whole.live_blocks)));
    print_amount("pinned", found->whole.pinned_bytes,
                 xasprintf("unused in their pages: %s in nearly empty ones, about %s of "
                           "headers and rounding",
                           format_bytes(found->whole.sparse_bytes).text,
                           format_bytes(found->overhead_bytes).text));
    if (found->moment.mapped_bytes)
        print_amount("mapped", found->moment.mapped_bytes,
                     xstrdup("by the program itself, and not all resident"));
    if (found->other_bytes)
        print_amount("other", found->other_bytes,
                     xasprintf("pages without a block that %s keeps, static data and stacks",
                               found->allocator->name));
}

static void add_pinning_columns(struct table *table) {
    table_add_column(table, "pinned", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(table, "share", COLUMN_NUMBER, 4);
    table_add_column(table, "live", COLUMN_NUMBER, 1);
    table_add_column(table, "blocks", COLUMN_NUMBER, 3);
    table_add_column(table, "filled", COLUMN_NUMBER, 2);
}

static void add_pinning_cells(struct table *table, const struct pinning *row,
                              const struct pinning *whole) {
    table_number(table, format_bytes(row->pinned_bytes));
    table_number(table, format_share((double)row->pinned_bytes, (double)whole->pinned_bytes));
    table_number(table, format_bytes(row->live_bytes));
    table_number(table, format_count(row->live_blocks));
    table_number(table, format_share((double)row->live_bytes,
                                     (double)row->live_bytes + (double)row->pinned_bytes));
}

static void add_sizes_cell(struct table *table, const struct pinning *row) {
    if (row->least_bytes == row->greatest_bytes)
        table_text(table, format_bytes(row->least_bytes).text);
    else
        table_format(table, "%s to %s", format_bytes(row->least_bytes).text,
                     format_bytes(row->greatest_bytes).text);
}

static void print_rows(struct table *table, size_t shown, size_t count) {
    putchar('\n');
    table_print(table);
    if (shown < count)
        print_line(STYLE_DIM, "… and %s more (--top N shows them)",
                   format_count(count - shown).text);
}

static void print_sites(struct view *view) {
    const struct fragmentation *found = &view->found;
    size_t shown = MIN(found->sites.count, option_number(view->arguments, "top", DEFAULT_ROWS));
    struct table table = {0};
    table_add_column(&table, "function", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    add_pinning_columns(&table);
    table_add_column(&table, "sizes", COLUMN_WORD, 1);
    for (size_t i = 0; i < shown; i++) {
        const struct blamed_frame *site = &found->sites.items[i].site;
        table_text(&table, site->is_own ? site->source.function->short_name : RUNTIME_SITE);
        add_location_cell(&table, site->source.file, site->source.line);
        add_pinning_cells(&table, &found->sites.items[i].sum, &found->whole);
        add_sizes_cell(&table, &found->sites.items[i].sum);
        missing_names_add(&view->missing, site->is_own ? site->source.function : NULL);
    }
    print_rows(&table, shown, found->sites.count);
}

static void print_sizes(const struct view *view) {
    const struct fragmentation *found = &view->found;
    size_t shown = MIN(found->sizes.count, option_number(view->arguments, "top", SIZE_ROWS));
    struct table table = {0};
    table_add_column(&table, "sizes", COLUMN_WORD, KEEP_COLUMN);
    add_pinning_columns(&table);
    for (size_t i = 0; i < shown; i++) {
        add_sizes_cell(&table, &found->sizes.items[i]);
        add_pinning_cells(&table, &found->sizes.items[i], &found->whole);
    }
    print_rows(&table, shown, found->sizes.count);
}

static void print_text(struct view *view) {
    print_health(&view->analysis->health);
    print_heading(view);
    print_amounts(&view->found);
    if (view->found.sites.count) {
        print_sites(view);
        print_sizes(view);
    }
    const char *remedies[MAX_REMEDIES];
    size_t count = choose_remedies(view, remedies);
    putchar('\n');
    print_paragraph(STYLE_ACCENT, count ? "What to do" : "Fragmentation costs little here.");
    for (size_t i = 0; i < count; i++)
        print_paragraph(STYLE_PLAIN, "- %s", remedies[i]);
    print_missing_names(&view->missing);
}

// A page looks emptier than it is if any of its blocks is left out.
static bool check_sees_all_blocks(const struct analysis *analysis, struct error *error) {
    const struct replay_options *options = &analysis->options;
    if (options->thread)
        return FAIL(error, "--thread does not apply: threads share their pages");
    if (options->pool && strcmp(options->pool, "heap") != 0)
        return FAIL(error, "--pool does not apply: only the heap's pages are measured");
    if (analysis->trace->sample_interval_bytes)
        return FAIL(error, "a sampled trace does not show how full pages are; record again without "
                           "SPANTRACE_SAMPLE or --sample");
    return true;
}

static bool find_moment(struct view *view, struct process_moment *moment, struct error *error) {
    struct analysis *analysis = view->analysis;
    struct moment_search search = {.analysis = analysis,
                                   .wants_end = option_given(view->arguments, "at")};
    struct resident_gaps gaps = {.analysis = analysis, .is_silent = true};
    bool done =
        BUILD_MODELS(analysis, error, moment_search_model(&search), resident_gaps_model(&gaps));
    *moment = search.worst;
    if (done && moment->process == NO_ID)
        done =
            FAIL(error, "no process had a heap%s", analysis->options.has_to ? " at that time" : "");
    view->has_other_cause = done && warn_of_other_cause(&gaps, moment->process);
    moment_search_release(&search);
    free(gaps.processes.items);
    return done;
}

static bool measure(struct view *view, struct blame *blame, struct error *error) {
    struct analysis *analysis = view->analysis;
    struct process_moment moment;
    if (!check_sees_all_blocks(analysis, error) ||
        !apply_window(view->arguments, analysis, error) || !find_moment(view, &moment, error))
        return false;
    view->process = &analysis->trace->processes.items[moment.process];
    if (analysis->result->processes[moment.process].has_hidden_blocks)
        health_warn(&analysis->health, HEALTH_NOTE,
                    "blocks that were allocated during spantrace_pause count as unused, so pinned "
                    "bytes may be too high");
    analysis_limit_warnings(analysis, false, true);
    return measure_fragmentation(&view->found, analysis, blame, moment, error);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
    if (!analysis)
        return STATUS_FAILED;
    struct view view = {.arguments = arguments, .analysis = analysis, .missing.analysis = analysis};
    struct blame *blame = open_blame(arguments, analysis);
    bool done = measure(&view, blame, error);
    if (done && option_given(arguments, "json"))
        write_json(&view);
    else if (done)
        print_text(&view);
    fragmentation_release(&view.found);
    blame_destroy(blame);
    analysis_close(analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct option_spec options[] = {
    {"at", 0, OPTION_TEXT, "TIME", "look at " MOMENT_FORMS ", and not at the worst moment"},
    {"top", 0, OPTION_POSITIVE, "N", "list N sites and N sizes"},
    {0},
};

const struct command fragmentation_command = {
    .name = "fragmentation",
    .summary = "show the sites and sizes that keep nearly empty pages in use",
    .operands = "TRACE",
    .description = "Pinned bytes are the unused part of the pages that hold a live block. The view "
                   "shows one process, at the moment when it wasted the most.",
    .options = {options, blame_options, trace_options, json_options},
    .examples = {{"fragmentation trace.zst", "why resident size outgrows the heap"},
                 {"fragmentation --at end trace.zst", "the same when the program ended"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
