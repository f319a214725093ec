// What the page shows of a selected span: its instances, its counters and its sites.
#include "analyze/present/costs.h"
#include "analyze/present/page/scope.h"

#include <inttypes.h>

enum { LISTED_SITES = 8, LISTED_COUNTERS = 32, HISTOGRAM_BARS = 24 };

static void write_distribution(struct json *json, enum metric metric,
                               const struct distribution *values) {
    struct histogram_bar bars[HISTOGRAM_BARS];
    size_t bar_count = distribution_histogram(values, bars, COUNT_OF(bars));
    json_begin_object(json, NULL);
    json_uint(json, "metric", metric);
    json_uint(json, "samples", values->count);
    json_int(json, "min", values->min);
    json_double(json, "median", distribution_quantile(values, 0.5));
    json_double(json, "p90", distribution_quantile(values, 0.9));
    json_double(json, "p99", distribution_quantile(values, 0.99));
    json_int(json, "max", values->max);
    json_double(json, "mean", distribution_mean(values));
    json_double(json, "stddev", distribution_stddev(values));
    json_double(json, "quantile_error", distribution_error(values));
    json_begin_array(json, "bars");
    for (size_t i = 0; i < bar_count; i++) {
        json_begin_array(json, NULL);
        json_int(json, NULL, bars[i].low);
        json_int(json, NULL, bars[i].high);
        json_uint(json, NULL, bars[i].count);
        json_end_array(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_distributions(struct json *json, const struct span_stats *stats, uint32_t path) {
    json_begin_array(json, "distributions");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct distribution *values = span_stats_find(stats, path, metric);
        if (values)
            write_distribution(json, metric, values);
    }
    json_end_array(json);
}

static void write_slowest(struct json *json, const struct analysis *analysis,
                          const struct node_stats *node) {
    json_begin_array(json, "slowest");
    for (size_t i = 0; node->sample_count > 1 && i < node->worst_count; i++) {
        json_begin_object(json, NULL);
        json_int(json, "time_ns", node->worst[i].value);
        json_uint(json, "start_ns", node->worst[i].start_ns);
        json_uint(json, "end_ns", node->worst[i].end_ns);
        json_page_text(json, "label", node->worst[i].label);
        json_page_thread(json, analysis, node->worst[i].thread);
        json_end_object(json);
    }
    json_end_array(json);
}

// The values are texts, since the page's numbers have only 53 bits.
static void write_counters(struct json *json, const struct catalog *catalog,
                           const struct path_costs *path) {
    json_uint(json, "counter_count", path->counters.count);
    json_begin_array(json, "counters");
    for (size_t i = 0; i < path->counters.count && i < LISTED_COUNTERS; i++) {
        struct number_text value;
        snprintf(value.text, sizeof value.text, "%" PRId64, path->counters.items[i].value);
        json_begin_array(json, NULL);
        json_page_text(json, NULL, catalog_name(catalog, path->counters.items[i].name));
        json_string(json, NULL, value.text);
        json_end_array(json);
    }
    json_end_array(json);
}

// A table of the sites in the path and below it.
static struct cost_table sites_within(const struct scope *scope, uint32_t path) {
    const struct report_input *input = scope->input;
    const struct span_path *paths = input->analysis->catalog->paths.items;
    const struct cost_table *table = &scope->table;
    bool *is_within = xcalloc(table->paths.count, sizeof *is_within);
    is_within[path] = true;
    for (size_t id = path + 1; id < table->paths.count; id++)
        is_within[id] = is_within[paths[id].parent];
    struct cost_table within = {0};
    for (size_t i = 0; i < table->sites.count; i++) {
        struct site_costs site = table_site(table, i);
        if (is_within[site.path])
            cost_table_add_site(&within, site);
    }
    free(is_within);
    return within;
}

static void write_sites(struct json *json, const struct scope *scope, uint32_t path) {
    const struct report_input *input = scope->input;
    struct cost_table within = sites_within(scope, path);
    struct top_sites top = find_top_sites(input->analysis, input->blame, &within, LISTED_SITES);
    struct costs rest = {0};
    for (size_t i = 0; i < within.sites.count; i++) {
        struct site_costs site = table_site(&within, i);
        struct costs costs = costs_of_site(&site);
        costs_add(&rest, &costs);
    }
    json_begin_array(json, "sites");
    for (size_t i = 0; i < top.sites.count; i++) {
        const struct top_site *site = &top.sites.items[i];
        json_site_costs(json, site);
        for (size_t metric = 0; metric < METRIC_COUNT; metric++)
            subtract_saturating(&rest.value[metric], site->costs.value[metric]);
    }
    if (rest.value[METRIC_ALLOCATIONS])
        json_site_costs(json, &(struct top_site){.is_own = true, .costs = rest});
    json_end_array(json);
    free(top.sites.items);
    cost_table_release(&within);
}

void json_span_details(struct json *json, const struct scope *scope, uint32_t path) {
    const struct analysis *analysis = scope->input->analysis;
    json_begin_object(json, NULL);
    json_page_path(json, "span", analysis->catalog, path);
    struct path_costs costs = table_path(&scope->table, path);
    json_uint(json, "unfinished_count", costs.unfinished_count);
    write_counters(json, analysis->catalog, &costs);
    write_distributions(json, scope->stats, path);
    write_slowest(json, analysis, span_stats_node(scope->stats, path));
    write_sites(json, scope, path);
    json_end_object(json);
}
