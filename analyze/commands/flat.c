// `flat`: one row a name.
#include "analyze/model/costs/flat.h"
#include "analyze/cli/options/cost_view.h"
#include "analyze/present/costs.h"

enum { BRIEF_SPAN_ROWS = 200, BRIEF_STACK_ROWS = 30 };

static void write_json(const struct cost_view *view, const struct flat *flat) {
    const struct catalog *catalog = view->analysis->catalog;
    struct json *json = json_begin_cost_view(view);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < flat->rows.count && i < view->top; i++) {
        const struct flat_row *row = &flat->rows.items[i];
        json_begin_object(json, NULL);
        json_string(json, "name", row->label->name);
        json_label_details(json, row->label);
        json_uint(json, "count", row->count);
        json_costs(json, "self", &row->self, METRIC_COUNT);
        json_costs(json, "total", &row->total, METRIC_COUNT);
        json_counters(json, catalog, row->counters.items, row->counters.count);
        json_end_object(json);
    }
    json_end_array(json);
    json_costs(json, "outside_spans", &flat->outside.self, METRIC_COUNT);
    json_costs(json, "totals", &flat->sum, METRIC_COUNT);
    json_end_view(json);
}

static void add_row(struct table *table, const struct cost_columns *columns,
                    const struct flat_row *row, bool has_runs) {
    table_text(table, row->label->short_name);
    add_location_cell(table, row->label->file, row->label->line);
    table_text(table, has_runs ? format_count(row->count).text : "");
    add_cost_cells(table, columns, &row->self, &row->total);
}

static size_t count_shown(const struct cost_view *view, const struct flat *flat) {
    bool has_spans_only = view->tree->kind == BY_SPAN;
    uint64_t limit = view->top;
    if (view->is_brief && limit == NO_LIMIT)
        limit = has_spans_only ? BRIEF_SPAN_ROWS : BRIEF_STACK_ROWS;
    return flat->rows.count < limit ? flat->rows.count : limit;
}

static void add_left_out_row(struct table *table, const struct cost_columns *columns,
                             const struct flat *flat, size_t shown) {
    struct costs sum = {0};
    for (size_t i = shown; i < flat->rows.count; i++)
        costs_add(&sum, &flat->rows.items[i].self);
    table->style = STYLE_DIM;
    table_format(table, "… %s more", format_count(flat->rows.count - shown).text);
    table_text(table, "");
    table_text(table, "");
    add_cost_cells(table, columns, &sum, NULL);
    table->style = STYLE_PLAIN;
}

static void print_rows(const struct cost_view *view, const struct flat *flat, size_t shown) {
    static const struct cost_column of_spans[] = {
        {METRIC_TIME, true, 1},
        {METRIC_TIME, false, 1},
        {METRIC_LATENCY, true, 1},
        {METRIC_CPU, true, 2},
        {METRIC_CORRECTED_TIME, true, 8},
        {METRIC_ALLOCATIONS, true, 6},
        {METRIC_ALLOCATED_BYTES, true, 1},
        {METRIC_ALLOCATED_BYTES, false, 7},
        {METRIC_PERSISTENT_BYTES, true, 4},
        {METRIC_PERSISTENT_BYTES, false, 9},
        {METRIC_NET_BYTES, true, 11},
        {METRIC_LIVE_BYTES, true, 3},
        {METRIC_LIVE_BYTES, false, 10},
        {0},
    };
    static const struct cost_column of_stacks[] = {
        {METRIC_TIME, true, 8},
        {METRIC_CPU, true, 1},
        {METRIC_CPU, false, 1},
        {METRIC_ALLOCATED_BYTES, true, 1},
        {METRIC_ALLOCATED_BYTES, false, 5},
        {METRIC_ALLOCATIONS, true, 1},
        {METRIC_TEMPORARY_ALLOCATIONS, true, 6},
        {METRIC_PEAK_BYTES, true, 4},
        {METRIC_LIVE_BYTES, true, 3},
        {0},
    };
    enum tree_kind kind = view->tree->kind;
    struct cost_columns columns = choose_columns(kind == BY_SPAN ? of_spans : of_stacks,
                                                 &view->sort, &flat->sum, view->table.has_tasks);
    struct table table = {0};
    table_add_column(&table, "name", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "line", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "runs", COLUMN_NUMBER, view->sort.by_count ? KEEP_COLUMN : 1);
    add_cost_columns(&table, &columns, true);
    for (size_t i = 0; i < shown; i++)
        add_row(&table, &columns, &flat->rows.items[i],
                flat->rows.items[i].label->kind == LABEL_SPAN);
    if (shown < flat->rows.count)
        add_left_out_row(&table, &columns, flat, shown);
    if (!view->search && !costs_are_zero(&flat->outside.self))
        add_row(&table, &columns, &flat->outside, false);
    table.style = STYLE_BOLD;
    table_text(&table, "TOTAL");
    table_text(&table, "");
    table_text(&table, kind == BY_STACK ? "" : format_count(flat->count).text);
    add_cost_cells(&table, &columns, &flat->sum, NULL);
    table_print(&table);
}

static void add_counter_rows(struct table *table, const struct catalog *catalog,
                             const struct flat_row *row) {
    for (size_t i = 0; i < row->counters.count; i++) {
        int64_t value = row->counters.items[i].value;
        table_text(table, row->label->short_name);
        table_text(table, catalog_name(catalog, row->counters.items[i].name));
        table_number(table, value < 0 ? format_change(value, format_count) : format_count(value));
        if (row->count)
            table_format(table, "%.2f", (double)value / (double)row->count);
        table_end_row(table);
    }
}

static void print_counters(const struct cost_view *view, const struct flat *flat, size_t shown) {
    struct table table = {0};
    table_add_column(&table, "span", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "counter", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "sum", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "per run", COLUMN_NUMBER, 1);
    for (size_t i = 0; i < shown; i++)
        add_counter_rows(&table, view->analysis->catalog, &flat->rows.items[i]);
    if (!view->search)
        add_counter_rows(&table, view->analysis->catalog, &flat->outside);
    if (table.cells.count) {
        putchar('\n');
        print_line(STYLE_BOLD, "Counters");
    }
    table_print(&table);
}

static bool print_flat(struct cost_view *view, struct error *error) {
    (void)error;
    struct flat flat;
    flat_build(&flat, view->tree, &view->focus, view->search, view->depth, &view->sort);
    if (view->is_json) {
        write_json(view, &flat);
    } else {
        size_t shown = count_shown(view, &flat);
        print_cost_view_heading(view, "Flat");
        print_rows(view, &flat, shown);
        if (!flat.rows.count)
            print_no_rows(view);
        print_counters(view, &flat, shown);
    }
    flat_release(&flat);
    return true;
}

static int run(const struct arguments *arguments, struct error *error) {
    static const struct cost_view_kind kind = {.sorts_by_self = true, .print = print_flat};
    return run_cost_view(arguments, &kind, error);
}

const struct command flat_command = {
    .name = "flat",
    .summary = "list each span or function once, with its counters",
    .operands = "TRACE",
    .description = "A name's total counts only its outermost instances, so recursion is not "
                   "counted twice.",
    .options = {cost_options, blame_options, trace_options, json_options},
    .examples = {{"flat trace.zst", "the spans, by self time"},
                 {"flat --by stack --sort cpu trace.zst",
                  "the functions that ran longest, after record --cpu"},
                 {"flat --by stack --sort allocations --top 10 trace.zst",
                  "the ten functions that allocate most often"},
                 {"flat --by stack --lines --sort total.live trace.zst",
                  "the lines under which most memory was never freed"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
