#include "analyze/commands/stats/stats_json.h"

#include "analyze/cli/options/trace_options.h"
#include "analyze/model/stats/json_document.h"
#include "analyze/present/limits/rulings.h"
#include "analyze/present/span_path.h"

enum { MAX_PATH_NAMES = 20000000 };

bool check_json_size(const struct selection *selection, struct error *error) {
    uint64_t name_count = 0;
    for (size_t path = 1; path < selection->path_count; path++)
        if (selection->levels[path])
            name_count += selection->analysis->catalog->paths.items[path].depth;
    return name_count <= MAX_PATH_NAMES ||
           FAIL(error, "the span graph is too deep for JSON: its paths hold more than 20,000,000 "
                       "names; use --depth");
}

static void json_saved_name(struct json *json, const char *key, const char *name) {
    char *saved = saved_name(name);
    json_string(json, key, saved);
    free(saved);
}

void json_stats_path(struct json *json, const char *key, const struct selection *selection,
                     uint32_t path) {
    const char **names = path_names(selection->analysis->catalog, catalog_step, path, ALL_NAMES);
    json_begin_array(json, key);
    for (const char **name = names; *name; name++)
        json_saved_name(json, NULL, *name);
    json_end_array(json);
    free(names);
}

void json_stats_thread(struct json *json, const struct selection *selection, uint32_t thread) {
    const struct thread_info *info = &selection->analysis->catalog->threads.items[thread];
    json_uint(json, "pid", selection->analysis->trace->processes.items[info->process].pid);
    json_uint(json, "thread", info->tid);
}

void json_stat_value(struct json *json, const char *key, uint32_t metric, int64_t value) {
    if (metric == METRIC_IPC)
        json_double(json, key, metric_scaled(metric, (double)value));
    else
        json_int(json, key, value);
}

static void json_metric_key(struct json *json, const char *key, const struct selection *selection,
                            uint32_t metric) {
    char *text = metric_key(selection->analysis->catalog, metric);
    json_string(json, key, text);
    free(text);
}

void json_stats_header(struct json *json, const struct selection *selection, const char *kind) {
    json_health(json, &selection->analysis->health);
    json_string(json, "kind", kind);
    json_string(json, "group", selection->choice->group);
    json_string(json, "name", selection->choice->name);
    json_saved_name(json, "pool", selection->analysis->options.pool ?: "heap");
    JSON_ARRAY(json, "metrics", selection->metrics.count,
               json_metric_key(json, NULL, selection, selection->metrics.items[i]));
    json_begin_object(json, "refused");
    for (uint32_t metric = FIRST_MEASURED; metric < METRIC_IPC; metric++)
        if (selection_refusal(selection, metric))
            json_string(json, metric_info(metric)->key, selection_refusal(selection, metric));
    json_end_object(json);
}

static void write_series(struct json *json, const struct selection *selection,
                         const struct series *series) {
    const struct distribution *values = &series->distribution;
    uint32_t metric = series->metric;
    struct summary summary = summarize(values, metric);
    char *key = metric_key(selection->analysis->catalog, metric);
    json_begin_object(json, key);
    json_uint(json, "samples", values->count);
    json_double(json, "mean", summary.mean);
    json_double(json, "stddev", summary.stddev);
    json_stat_value(json, "min", metric, values->min);
    json_stat_value(json, "max", metric, values->max);
    json_double(json, "median", summary.median);
    json_double(json, "p90", summary.p90);
    json_double(json, "p99", summary.p99);
    json_double(json, "quantile_error", summary.quantile_error);
    json_double(json, "noise_below", summary.noise_below);
    json_double(json, "noise_above", summary.noise_above);
    if (series->tracer_sum > 0 || (metric >= FIRST_MEASURED && metric < METRIC_IPC))
        json_double(json, "tracer_share", values->sum > 0 ? series->tracer_sum / values->sum : 0);
    if (metric >= METRIC_CYCLES && metric <= METRIC_IPC)
        json_uint(json, "scaled_samples", series->scaled_count);
    json_end_object(json);
    free(key);
}

static void write_worst(struct json *json, const struct selection *selection,
                        const struct node_stats *node) {
    json_begin_array(json, "worst");
    for (size_t i = 0; i < node->worst_count; i++) {
        const struct worst_instance *worst = &node->worst[i];
        json_begin_object(json, NULL);
        json_stat_value(json, "value", selection->choice->options.worst_metric, worst->value);
        json_uint(json, "start_ns", worst->start_ns);
        json_uint(json, "end_ns", worst->end_ns);
        json_stats_thread(json, selection, worst->thread);
        json_string(json, "label", worst->label);
        json_boolean(json, "unfinished", worst->is_unfinished);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_children(struct json *json, const char *key, const struct selection *selection,
                           const struct node_order *order, uint32_t path) {
    json_begin_array(json, key);
    for (uint32_t child = order->first_child[path]; child; child = order->next_sibling[child])
        json_stats_path(json, NULL, selection, child);
    json_end_array(json);
}

void json_stats_nodes(struct json *json, FILE *out, const struct selection *selection,
                      const struct node_order *order, bool with_worst) {
    if (with_worst)
        json_metric_key(json, "worst_by", selection, selection->choice->options.worst_metric);
    write_children(json, "roots", selection, order, ROOT_PATH);
    json_begin_array(json, "nodes");
    for (size_t i = 0; i < order->paths.count; i++) {
        uint32_t path = order->paths.items[i];
        const struct node_stats *node = span_stats_node(selection->stats, path);
        putc('\n', out);
        json_begin_object(json, NULL);
        json_stats_path(json, "path", selection, path);
        json_uint(json, "samples", node->sample_count);
        json_uint(json, "unfinished", node->unfinished_count);
        json_begin_object(json, "metrics");
        for (size_t j = 0; j < node->series_count; j++)
            if (selection_shows(selection, &node->series[j]))
                write_series(json, selection, &node->series[j]);
        json_end_object(json);
        write_children(json, "children", selection, order, path);
        if (with_worst)
            write_worst(json, selection, node);
        json_end_object(json);
    }
    putc('\n', out);
    json_end_array(json);
}

bool write_snapshot(const struct selection *selection, FILE *out, struct error *error) {
    struct node_order order = order_by_name(selection);
    struct json *json = json_open(out);
    json_begin_object(json, NULL);
    json_stats_header(json, selection, SNAPSHOT_KIND);
    json_stats_nodes(json, out, selection, &order, false);
    json_end_object(json);
    json_close(json);
    node_order_release(&order);
    return ftello(out) <= MAX_DOCUMENT_BYTES ||
           FAIL(error,
                "the snapshot is larger than the %d MiB that --baseline reads; use --depth, "
                "--focus or --metric",
                MAX_DOCUMENT_BYTES >> 20);
}

static void write_change(struct json *json, const struct selection *selection, uint32_t path,
                         const struct median_change *change) {
    json_begin_object(json, NULL);
    json_stats_path(json, "path", selection, path);
    json_metric_key(json, "metric", selection, change->metric);
    json_median_change(json, change->old_median, change->new_median, change->stands_out);
    json_double(json, "baseline_mean", change->old_mean);
    json_double(json, "mean", change->new_mean);
    json_boolean(json, "mean_stands_out", change->mean_stands_out);
    json_end_object(json);
}

void json_comparison(struct json *json, const struct selection *selection,
                     const struct comparison *comparison, const struct node_order *order) {
    json_begin_object(json, "baseline");
    json_string(json, "group", comparison->pair->old->group);
    json_string(json, "name", comparison->pair->old->name);
    json_boolean(json, "different", comparison_differs(comparison));
    json_begin_array(json, "changes");
    for (size_t i = 0; i < order->paths.count; i++) {
        const size_t *range = &comparison->first_changes[order->paths.items[i]];
        for (size_t j = range[0]; j < range[1]; j++)
            write_change(json, selection, order->paths.items[i], &comparison->changes.items[j]);
    }
    json_end_array(json);
    json_begin_array(json, "new_nodes");
    for (size_t i = 0; i < order->paths.count; i++)
        if (run_pair_is_new(comparison->pair, order->paths.items[i]))
            json_stats_path(json, NULL, selection, order->paths.items[i]);
    json_end_array(json);
    JSON_ARRAY(json, "vanished_nodes", comparison->pair->gone.count,
               json_path(json, NULL, comparison->pair->old, snapshot_step,
                         comparison->pair->gone.items[i]));
    json_end_object(json);
}
