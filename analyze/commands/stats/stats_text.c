#include "analyze/commands/stats/stats_text.h"

#include "analyze/model/naming/span_paths.h"
#include "analyze/present/limits/words.h"
#include "analyze/present/output/table.h"
#include "analyze/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_WRITTEN_DEPTH = 32 }; // of a path

static const char *node_name(const struct selection *selection, uint32_t path) {
    const struct catalog *catalog = selection->analysis->catalog;
    return catalog_name(catalog, catalog->paths.items[path].name);
}

// Only the first of a node's rows has its name.
static void start_row(struct table *table, const struct selection *selection, uint32_t path,
                      bool is_first) {
    char *root =
        is_first && selection->levels[path] == 1
            ? path_text(selection->analysis->catalog, catalog_step, path, MAX_WRITTEN_DEPTH)
            : NULL;
    table_tree_name(table, is_first ? selection->levels[path] - 1 : 0,
                    root       ? root
                    : is_first ? node_name(selection, path)
                               : "");
    free(root);
}

static void add_metric_cell(struct table *table, const struct selection *selection,
                            uint32_t metric) {
    char *word = metric_alias(selection->analysis->catalog, metric);
    table_text(table, word);
    free(word);
}

// Most spans keep nothing, and many allocate nothing.
static bool hides_zeros(const struct selection *selection, uint32_t metric) {
    return metric_is_of_heap(metric) && !selection->choice->metrics.count;
}

static void add_series_cells(struct table *table, const struct series *series) {
    static const double fractions[] = {0.5, 0.9, 0.99};
    const struct distribution *values = &series->distribution;
    uint32_t metric = series->metric;
    table_number(table, format_count(values->count));
    table_number(table, format_amount(metric, metric_scaled(metric, distribution_mean(values))));
    table_number(table, format_amount(metric, metric_scaled(metric, distribution_stddev(values))));
    table_number(table, format_amount(metric, metric_scaled(metric, (double)values->min)));
    for (size_t i = 0; i < COUNT_OF(fractions); i++) {
        double quantile = metric_scaled(metric, distribution_quantile(values, fractions[i]));
        table_format(table, "%s%s", distribution_error(values) > 0 ? "~" : "",
                     format_amount(metric, quantile).text);
    }
    table_number(table, format_amount(metric, metric_scaled(metric, (double)values->max)));
    table_text(table,
               series->tracer_sum > 0 ? format_share(series->tracer_sum, values->sum).text : "");
    table_text(table, series->scaled_count
                          ? format_share((double)series->scaled_count, (double)values->count).text
                          : "");
}

static void print_hidden_count(const struct selection *selection, const struct node_order *order) {
    size_t hidden = selection->node_count - order->paths.count;
    if (hidden)
        print_paragraph(STYLE_DIM, "… and %s more node%s; see --focus, --top and --all.",
                        format_count(hidden).text, plural(hidden));
}

void print_statistics(const struct selection *selection, const struct node_order *order) {
    static const struct {
        const char *title;
        unsigned drop_order;
    } columns[] = {{"samples", 1}, {"mean", 3}, {"stddev", 6}, {"min", 5},    {"median", 0},
                   {"p90", 4},     {"p99", 2},  {"max", 0},    {"tracer", 0}, {"scaled", 0}};
    struct table table = {0};
    table_add_column(&table, "span", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "metric", COLUMN_TEXT, KEEP_COLUMN);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add_column(&table, columns[i].title, COLUMN_NUMBER, columns[i].drop_order);
    double error = 0;
    bool has_readings = false;
    for (size_t i = 0; i < order->paths.count; i++) {
        uint32_t path = order->paths.items[i];
        const struct node_stats *node = span_stats_node(selection->stats, path);
        size_t row_count = 0;
        for (size_t j = 0; j < node->series_count; j++) {
            const struct series *series = &node->series[j];
            if (!selection_shows(selection, series) ||
                (hides_zeros(selection, series->metric) && series->distribution.max == 0))
                continue;
            start_row(&table, selection, path, row_count++ == 0);
            add_metric_cell(&table, selection, series->metric);
            add_series_cells(&table, series);
            error = fmax(error, distribution_error(&series->distribution));
            has_readings |= series->metric >= FIRST_MEASURED && series->metric < METRIC_IPC;
        }
        if (!row_count) {
            start_row(&table, selection, path, true);
            table_end_row(&table);
        }
    }
    table_print(&table);
    print_hidden_count(selection, order);
    if (error > 0)
        print_paragraph(STYLE_DIM, "~ is an estimate, within %.2g%% of the true quantile.",
                        ceil(error * 1e4) / 100);
    if (has_readings)
        print_paragraph(
            STYLE_DIM,
            "Reading these metrics adds to them and to time; 'tracer' is the least share that it "
            "added. The recording of each allocation and free is in them too.");
}

struct outlier {
    double excess; // over its node's median
    uint32_t path;
    const struct worst_instance *instance;
};

static int compare_outliers(const void *first, const void *second) {
    const struct outlier *a = first, *b = second;
    if (a->excess != b->excess)
        return a->excess > b->excess ? -1 : 1;
    uint64_t a_ns = a->instance->start_ns, b_ns = b->instance->start_ns;
    return compare_numbers(a_ns, b_ns);
}

static void print_outlier(const struct selection *selection, const struct outlier *outlier,
                          const char *tree_arguments) {
    const struct catalog *catalog = selection->analysis->catalog;
    const struct worst_instance *instance = outlier->instance;
    uint32_t metric = selection->choice->options.worst_metric;
    char *path =
        path_text(selection->analysis->catalog, catalog_step, outlier->path, MAX_WRITTEN_DEPTH);
    char *quoted = text_quote_for_shell(path);
    char *escaped = text_escape(path);
    // A path that is cut or escaped would not be found.
    bool can_focus = catalog->paths.items[outlier->path].depth <= MAX_WRITTEN_DEPTH &&
                     strcmp(escaped, path) == 0;
    print_line(STYLE_PLAIN, "%10s  at %.6fs  %s%s%s%s",
               format_amount(metric, metric_scaled(metric, (double)instance->value)).text,
               (double)instance->start_ns / 1e9, path, instance->is_unfinished ? " [open]" : "",
               instance->label ? "  " : "", instance->label ? instance->label : "");
    // A task's instance may have been on any thread.
    const struct trace *trace = selection->analysis->trace;
    const struct thread_info *thread = &catalog->threads.items[instance->thread];
    print_styled(STYLE_DIM,
                 "%10s  spananalyze tree%s%s --%s %" PRIu32 " --from %" PRIu64 "ns --to %" PRIu64
                 "ns %s",
                 "", can_focus ? " --focus " : "", can_focus ? quoted : "",
                 trace->has_tasks ? "pid" : "thread",
                 trace->has_tasks ? trace->processes.items[thread->process].pid : thread->tid,
                 instance->start_ns, instance->end_ns, tree_arguments);
    putchar('\n');
    free(path);
    free(quoted);
    free(escaped);
}

void print_worst(const struct selection *selection, const struct node_order *order, size_t count,
                 const char *tree_arguments) {
    uint32_t metric = selection->choice->options.worst_metric;
    ARRAY(struct outlier) outliers = {0};
    for (size_t i = 0; i < order->paths.count; i++) {
        uint32_t path = order->paths.items[i];
        const struct node_stats *node = span_stats_node(selection->stats, path);
        for (size_t j = 0; j < node->worst_count; j++) {
            double excess =
                (double)node->worst[j].value -
                distribution_quantile(span_stats_find(selection->stats, path, metric), 0.5);
            excess = metric_is_better_high(metric) ? -excess : excess;
            if (excess > 0)
                ARRAY_PUSH(&outliers, (struct outlier){excess, path, &node->worst[j]});
        }
    }
    if (!outliers.items)
        return;
    qsort(outliers.items, outliers.count, sizeof *outliers.items, compare_outliers);
    char *word = metric_alias(selection->analysis->catalog, metric);
    putchar('\n');
    print_line(STYLE_BOLD, "Worst instances, by %s %s their span's median", word,
               metric_is_better_high(metric) ? "below" : "above");
    for (size_t i = 0; i < outliers.count && i < count; i++)
        print_outlier(selection, &outliers.items[i], tree_arguments);
    free(word);
    free(outliers.items);
}

static void add_change_cells(struct table *table, uint32_t metric, double old, double new,
                             bool stands_out) {
    table_number(table, format_amount(metric, old));
    if (isnan(new)) {
        table_text(table, "");
        table_text(table, "");
        table_text(table, "not measured");
        return;
    }
    char *text = describe_change(metric, old, new);
    table_number(table, format_amount(metric, new));
    if (!stands_out)
        table->style = STYLE_DIM;
    else
        table->style = (new > old) == metric_is_better_high(metric) ? STYLE_GOOD : STYLE_BAD;
    table_text(table, text);
    if (stands_out)
        table_text(table, new > old ? "higher" : "lower");
    else
        table_text(table, new == old ? "same" : "noise");
    table->style = STYLE_PLAIN;
    free(text);
}

static void add_node_changes(struct table *table, const struct selection *selection,
                             const struct comparison *comparison, uint32_t path) {
    size_t row_count = 0;
    for (size_t i = comparison->first_changes[path]; i < comparison->first_changes[path + 1]; i++) {
        const struct median_change *change = &comparison->changes.items[i];
        if (hides_zeros(selection, change->metric) && change->old_median == 0 &&
            change->new_median == 0 && !change->mean_stands_out)
            continue;
        start_row(table, selection, path, row_count++ == 0);
        add_metric_cell(table, selection, change->metric);
        add_change_cells(table, change->metric, change->old_median, change->new_median,
                         change->stands_out);
        if (change->mean_stands_out && !change->stands_out) {
            start_row(table, selection, path, false);
            table_text(table, "  its mean");
            add_change_cells(table, change->metric, change->old_mean, change->new_mean, true);
        }
    }
    if (row_count)
        return;
    start_row(table, selection, path, true);
    for (int i = 0; i < 4; i++)
        table_text(table, "");
    table_text(table, run_pair_is_new(comparison->pair, path) ? "new" : "");
}

void print_comparison(const struct selection *selection, const struct comparison *comparison,
                      const struct node_order *order, uint64_t top) {
    const struct snapshot *baseline = comparison->pair->old;
    print_line(STYLE_BOLD, "Medians beside the baseline%s%s%s%s", baseline->group ? " " : "",
               baseline->group ?: "", baseline->name ? " " : "", baseline->name ?: "");
    struct table table = {0};
    table_add_column(&table, "span", COLUMN_NAME, KEEP_COLUMN);
    table_add_column(&table, "metric", COLUMN_TEXT, KEEP_COLUMN);
    table_add_column(&table, "baseline", COLUMN_NUMBER, 2);
    table_add_column(&table, "now", COLUMN_NUMBER, 1);
    table_add_column(&table, "change", COLUMN_NUMBER, KEEP_COLUMN);
    table_add_column(&table, "verdict", COLUMN_WORD, KEEP_COLUMN);
    for (size_t i = 0; i < order->paths.count; i++)
        add_node_changes(&table, selection, comparison, order->paths.items[i]);
    table_print(&table);
    print_hidden_count(selection, order);
    for (size_t i = 0; i < comparison->pair->gone.count && i < top; i++) {
        char *path = describe_old_path(baseline, comparison->pair->gone.items[i]);
        print_paragraph(STYLE_PLAIN, "vanished: %s", path);
        free(path);
    }
    putchar('\n');
    print_paragraph(STYLE_BOLD,
                    "Medians that stand out from the noise: %s of %s. Means alone: %s. New nodes: "
                    "%s. Vanished: %s.",
                    format_count(comparison->standing_out_count).text,
                    format_count(comparison->changes.count).text,
                    format_count(comparison->mean_only_count).text,
                    format_count(comparison->new_count).text,
                    format_count(comparison->pair->gone.count).text);
}
