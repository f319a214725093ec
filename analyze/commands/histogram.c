// `histogram`: how large blocks are, and how long they live.
#include "analyze/model/blocks/histogram.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/present/costs.h"
#include "analyze/present/output/chart.h"

enum { BAR_WIDTH = 30 };

struct axis {
    const char *title;
    const char *least_key;
    const char *greatest_key;
    struct number_text (*format)(uint64_t);
    bool has_live_blocks;
    uint64_t resolution; // the bin that ends here starts at 0
};

static const struct axis lifetime_axis = {"lifetime up to", "min_ns", "max_ns",
                                          format_duration,  false,    SHORTEST_LIFETIME_NS};

static struct axis size_axis(const struct analysis *analysis) {
    return (struct axis){"size up to",
                         "min_bytes",
                         "max_bytes",
                         format_bytes,
                         analysis->result->pool != MMAP_POOL,
                         0};
}

static void write_sums(struct json *json, const struct histogram_bin *bin) {
    json_uint(json, "blocks", bin->blocks);
    json_uint(json, "bytes", bin->bytes);
}

static void write_bins(struct json *json, const char *key, const struct histogram_bin *bins,
                       struct axis axis) {
    json_begin_array(json, key);
    for (size_t i = 0; i < HISTOGRAM_BINS; i++) {
        if (!bins[i].blocks && !bins[i].bytes)
            continue;
        json_begin_object(json, NULL);
        json_uint(json, axis.least_key,
                  histogram_bin_greatest(i) == axis.resolution ? 0 : histogram_bin_least(i));
        json_uint(json, axis.greatest_key, histogram_bin_greatest(i));
        write_sums(json, &bins[i]);
        if (axis.has_live_blocks)
            json_uint(json, "live_blocks", bins[i].live_blocks);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_total(struct json *json, const char *key, const struct histogram_bin *bin) {
    json_begin_object(json, key);
    write_sums(json, bin);
    json_end_object(json);
}

static void write_json(const struct analysis *analysis, const struct histogram *histogram) {
    struct json *json = json_begin_view(&analysis->health);
    json_window(json, analysis);
    write_total(json, "allocated", &histogram->all);
    write_total(json, "live", &histogram->live);
    write_total(json, "lost", &histogram->lost);
    write_bins(json, "sizes", histogram->sizes, size_axis(analysis));
    write_bins(json, "lifetimes", histogram->lifetimes, lifetime_axis);
    json_end_view(json);
}

struct bin_table {
    struct table table;
    const struct analysis *analysis;
    uint64_t all_blocks;
    uint64_t most_blocks; // of one row
};

static void add_row(struct bin_table *rows, const char *name, const struct histogram_bin *bin) {
    char *bar = format_bar(bin->blocks, rows->most_blocks, BAR_WIDTH);
    table_text(&rows->table, name);
    table_number(&rows->table, format_count(bin->blocks));
    table_number(&rows->table, format_share((double)bin->blocks, (double)rows->all_blocks));
    table_number(&rows->table, format_heap_bytes(rows->analysis, bin->bytes));
    table_text(&rows->table, bin->live_blocks ? format_count(bin->live_blocks).text : "");
    table_text(&rows->table, bar);
    free(bar);
}

// Empty bins between others are shown too, so that the shape is true.
static void add_bins(struct bin_table *rows, const struct histogram_bin *bins, struct axis axis) {
    table_add_column(&rows->table, axis.title, COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&rows->table, "blocks", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&rows->table, "share", COLUMN_NUMBER, 4);
    table_add_column(&rows->table, "bytes", COLUMN_NUMBER, 1);
    table_add_column(&rows->table, "not freed", COLUMN_NUMBER, 2);
    table_add_column(&rows->table, "", COLUMN_WORD, 3);
    size_t first = HISTOGRAM_BINS, last = 0;
    for (size_t i = 0; i < HISTOGRAM_BINS; i++) {
        if (!bins[i].blocks && !bins[i].bytes)
            continue;
        first = i < first ? i : first;
        last = i;
        rows->most_blocks = bins[i].blocks > rows->most_blocks ? bins[i].blocks : rows->most_blocks;
    }
    for (size_t i = first; i <= last; i++)
        add_row(rows, axis.format(histogram_bin_greatest(i)).text, &bins[i]);
}

static void print_tables(const struct analysis *analysis, const struct histogram *histogram) {
    struct bin_table sizes = {.analysis = analysis, .all_blocks = histogram->all.blocks};
    add_bins(&sizes, histogram->sizes, size_axis(analysis));
    putchar('\n');
    table_print(&sizes.table);

    const struct histogram_bin *live = &histogram->live, *lost = &histogram->lost;
    struct bin_table lifetimes = {.analysis = analysis,
                                  .all_blocks = histogram->all.blocks,
                                  .most_blocks =
                                      live->blocks > lost->blocks ? live->blocks : lost->blocks};
    add_bins(&lifetimes, histogram->lifetimes, lifetime_axis);
    if (live->blocks)
        add_row(&lifetimes, "not freed", live);
    if (lost->blocks)
        add_row(&lifetimes, "end unknown", lost);
    putchar('\n');
    table_print(&lifetimes.table);
}

static void print_text(const struct arguments *arguments, const struct analysis *analysis,
                       const struct histogram *histogram, const struct histogram_choice *choice) {
    const char *pool = analysis->options.pool;
    char *window = describe_window(arguments, analysis);
    print_health(&analysis->health);
    print_paragraph(STYLE_BOLD, "%s block%s of %s in all%s%s%s%s%s%s%s",
                    format_count(histogram->all.blocks).text, plural(histogram->all.blocks),
                    format_heap_bytes(analysis, histogram->all.bytes).text,
                    pool ? ", in the pool " : "", pool ? pool : "",
                    choice->focus ? ", allocated in " : "", choice->focus ? choice->focus : "",
                    choice->site ? ", by way of " : "", choice->site ? choice->site : "", window);
    free(window);
    if (histogram->all.blocks)
        print_tables(analysis, histogram);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct histogram_choice choice = {option_text(arguments, "focus"),
                                      option_text(arguments, "site")};
    struct histogram histogram;
    struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
    bool done = analysis && apply_window(arguments, analysis, error) &&
                histogram_collect(&histogram, analysis, &choice, error) &&
                check_window(arguments, analysis, analysis->options.from.time_ns, error);
    if (done && option_given(arguments, "json"))
        write_json(analysis, &histogram);
    else if (done)
        print_text(arguments, analysis, &histogram, &choice);
    analysis_close(analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct option_spec options[] = {
    {"focus", 0, OPTION_TEXT, "PATH", "only blocks allocated in the span 'a > b' or below it"},
    {"site", 0, OPTION_TEXT, "SITE",
     "only blocks whose stack passes through FILE:LINE, a FILE, or a function that matches a "
     "pattern"},
    {"from", 0, OPTION_TEXT, "TIME", "only blocks allocated after " MOMENT_FORMS},
    {"to", 0, OPTION_TEXT, "TIME", "stop then"},
    {0},
};

const struct command histogram_command = {
    .name = "histogram",
    .summary = "show the sizes and lifetimes of the blocks of a span or site",
    .operands = "TRACE",
    .description = "Each row reaches from just above the row before it up to its own value. A "
                   "realloc ends one block's life and starts another's.",
    .options = {options, trace_options, json_options},
    .examples = {{"histogram trace.zst", "all blocks"},
                 {"histogram --focus 'request > parse' trace.zst", "those of one span"},
                 {"histogram --site cache.c:88 trace.zst", "those of one line"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
