// `fragmentation`: which sites and sizes keep nearly empty pages in use, and what to do about it.
#include "analyze/model/fragmentation/fragmentation.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/present/costs.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/processes.h"

#include <string.h>
#include <sys/param.h>

enum { DEFAULT_ROWS = 10, SIZE_ROWS = 6 };

struct view {
    const struct arguments *arguments;
    struct analysis *analysis;
    const struct trace_process *process;
    struct fragmentation found;
    struct missing_names missing;
};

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
    JSON_ARRAY(json, "remedies", found->remedy_count, json_string(json, NULL, found->remedies[i]));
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
    size_t count = view->found.remedy_count;
    putchar('\n');
    print_paragraph(STYLE_ACCENT, count ? "What to do" : "Fragmentation costs little here.");
    for (size_t i = 0; i < count; i++)
        print_paragraph(STYLE_PLAIN, "- %s", view->found.remedies[i]);
    print_missing_names(&view->missing);
}

static bool measure(struct view *view, struct blame *blame, struct error *error) {
    struct analysis *analysis = view->analysis;
    if (!check_sees_all_blocks(analysis, error) ||
        !apply_window(view->arguments, analysis, error) ||
        !find_fragmentation(&view->found, analysis, blame, option_given(view->arguments, "at"),
                            error))
        return false;
    view->process = &analysis->trace->processes.items[view->found.moment.process];
    analysis_limit_warnings(analysis, false, true);
    return true;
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
