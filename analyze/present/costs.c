#include "analyze/present/costs.h"

#include "analyze/support/estimate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct number_text format_metric(enum metric metric, uint64_t value) {
    enum metric_unit unit = metric_infos[metric].unit;
    return unit == UNIT_BYTES         ? format_bytes(value)
           : unit == UNIT_NANOSECONDS ? format_duration(value)
                                      : format_count(value);
}

struct number_text with_error(struct number_text text, uint64_t value, double variance) {
    if (variance > 0 && value) {
        size_t length = strlen(text.text);
        snprintf(text.text + length, sizeof text.text - length, " ±%.0f%%",
                 ceil(100 * margin_below(variance) / (double)value));
    }
    return text;
}

struct number_text format_estimate(struct number_text (*format)(uint64_t), uint64_t value,
                                   double variance, uint64_t interval_bytes) {
    uint64_t bound = upper_bound(value, variance, interval_bytes);
    // An interval that reaches 0 reaches much farther up than down.
    if (!interval_bytes || margin_below(variance) < (double)value)
        return with_error(format(value), value, variance);
    struct number_text text;
    if (value)
        snprintf(text.text, sizeof text.text, "%.13s (<%.13s)", format(value).text,
                 format(bound).text);
    else
        snprintf(text.text, sizeof text.text, "<%.30s", format(bound).text);
    return text;
}

struct number_text format_bytes_of(const struct heap_totals *totals, uint64_t bytes) {
    uint64_t interval_bytes = totals->sample_interval_bytes;
    return format_estimate(format_bytes, bytes, widest_variance((double)bytes, interval_bytes),
                           interval_bytes);
}

struct number_text format_heap_bytes(const struct analysis *analysis, uint64_t bytes) {
    return format_bytes_of(&analysis->result->totals, bytes);
}

struct number_text format_cost(const struct costs *costs, enum metric metric) {
    uint64_t value = costs->value[metric];
    return with_error(format_metric(metric, value), value, costs->variance[metric]);
}

static bool says_anything(enum metric metric, const struct costs *whole, bool has_tasks) {
    if (metric == METRIC_LATENCY)
        return has_tasks;
    if (metric == METRIC_CORRECTED_TIME)
        return whole->value[metric] < whole->value[METRIC_TIME] - whole->value[METRIC_TIME] / 100;
    // A span's total of persistent bytes does not bound those of the spans below it.
    return whole->value[metric == METRIC_PERSISTENT_BYTES ? METRIC_ALLOCATED_BYTES : metric] != 0;
}

struct cost_columns choose_columns(const struct cost_column *defaults, const struct sort_key *sort,
                                   const struct costs *whole, bool has_tasks) {
    struct cost_columns columns = {.items = {{sort->metric, sort->by_self, KEEP_COLUMN}},
                                   .count = 1,
                                   .whole = whole->value[sort->metric]};
    for (; defaults->drop_order; defaults++)
        if (says_anything(defaults->metric, whole, has_tasks) &&
            (defaults->metric != sort->metric || defaults->is_self != sort->by_self))
            columns.items[columns.count++] = *defaults;
    return columns;
}

void add_cost_columns(struct table *table, const struct cost_columns *columns, bool says_scope) {
    for (size_t i = 0; i < columns->count; i++) {
        const struct cost_column *column = &columns->items[i];
        const char *scope = !says_scope ? "" : column->is_self ? "self" : "total";
        char *title = xasprintf("%s\n%s", scope, metric_infos[column->metric].title);
        table_add_column(table, title, COLUMN_NUMBER, column->drop_order);
        free(title);
        if (i == 0)
            table_add_column(table, "share", COLUMN_NUMBER, 2);
    }
}

void add_cost_cells(struct table *table, const struct cost_columns *columns,
                    const struct costs *self, const struct costs *total) {
    static const struct number_text empty;
    for (size_t i = 0; i < columns->count; i++) {
        enum metric metric = columns->items[i].metric;
        const struct costs *costs = columns->items[i].is_self ? self : total;
        if (metric == METRIC_LATENCY && costs && !costs->value[metric])
            costs = NULL; // the row has no instance
        table_number(table, costs ? format_cost(costs, metric) : empty);
        if (i == 0)
            table_number(table, costs && columns->whole ? format_share((double)costs->value[metric],
                                                                       (double)columns->whole)
                                                        : empty);
    }
}

void add_location_cell(struct table *table, const char *file, uint32_t line) {
    if (file && line)
        table_format(table, "%s:%" PRIu32, basename(file), line);
    else
        table_text(table, file ? basename(file) : "");
}

char *format_counters(const struct catalog *catalog, const struct span_counter *counters,
                      size_t count) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    for (size_t i = 0; stream && i < count; i++)
        fprintf(stream, "%s%s=%" PRId64, i ? " " : "", catalog_name(catalog, counters[i].name),
                counters[i].value);
    if (!stream || fclose(stream) != 0)
        exit_out_of_memory();
    return text;
}

void json_costs(struct json *json, const char *key, const struct costs *costs,
                size_t metric_count) {
    bool is_estimate = false;
    json_begin_object(json, key);
    for (size_t i = 0; i < metric_count; i++) {
        json_uint(json, metric_infos[i].key, costs->value[i]);
        is_estimate |= costs->variance[i] > 0;
    }
    if (is_estimate) {
        json_begin_object(json, "standard_errors");
        for (size_t i = 0; i < metric_count; i++)
            if (costs->variance[i] > 0)
                json_double(json, metric_infos[i].key, ceil(sqrt(costs->variance[i])));
        json_end_object(json);
    }
    json_end_object(json);
}

void json_counters(struct json *json, const struct catalog *catalog,
                   const struct span_counter *counters, size_t count) {
    json_begin_object(json, "counters");
    for (size_t i = 0; i < count; i++)
        json_int(json, catalog_name(catalog, counters[i].name), counters[i].value);
    json_end_object(json);
}

void json_label_details(struct json *json, const struct label *label) {
    json_string(json, "kind", label->kind == LABEL_SPAN ? "span" : "function");
    if (label->file) {
        json_string(json, "file", label->file);
        json_uint(json, "line", label->line);
    }
}
