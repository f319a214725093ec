// Costs and counters as table cells and as JSON, the same way in every view.
#ifndef ANALYZE_PRESENT_COSTS_H
#define ANALYZE_PRESENT_COSTS_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/model/costs/sort_key.h"
#include "analyze/present/output/json.h"
#include "analyze/present/output/table.h"

struct number_text format_metric(enum metric metric, uint64_t value);
// Adds "±4%", a 95% interval, to the text of an estimate; an exact number has no variance.
struct number_text with_error(struct number_text text, uint64_t value, double variance);
// The same, but one that rests on few samples or none has its bound: "512 KiB (<2.77 MiB)",
// "<1.92 MiB". An exact number has no interval.
struct number_text format_estimate(struct number_text (*format)(uint64_t), uint64_t value,
                                   double variance, uint64_t interval_bytes);
// For a sum of blocks whose variance was not kept, with the widest error that it could have.
struct number_text format_bytes_of(const struct heap_totals *totals, uint64_t bytes);
// The same, of the latest replay's totals.
struct number_text format_heap_bytes(const struct analysis *analysis, uint64_t bytes);
struct number_text format_cost(const struct costs *costs, enum metric metric);

// A column of numbers, for the tables of a view's defaults.
struct cost_column {
    enum metric metric;
    bool is_self;
    unsigned drop_order;
};

// The columns of one table: the sort metric's share and value, which always stay, then the others.
struct cost_columns {
    struct cost_column items[2 * METRIC_COUNT];
    size_t count;
    uint64_t whole; // what the share is of
};

// Leaves out the metrics that are zero in `whole`, and corrected time where it is the same as time.
// `defaults` ends with a drop_order of 0.
struct cost_columns choose_columns(const struct cost_column *defaults, const struct sort_key *sort,
                                   const struct costs *whole, bool has_tasks);
// With `says_scope`, "self" or "total" stands above each title.
void add_cost_columns(struct table *table, const struct cost_columns *columns, bool says_scope);
// Either may be NULL, to leave its cells empty.
void add_cost_cells(struct table *table, const struct cost_columns *columns,
                    const struct costs *self, const struct costs *total);

// "server.cpp:42", or "" without a file.
void add_location_cell(struct table *table, const char *file, uint32_t line);
// "rows=12 hits=3". The caller frees it.
char *format_counters(const struct catalog *catalog, const struct span_counter *counters,
                      size_t count);

// The first `metric_count` metrics, and `standard_errors` if any of them is an estimate.
void json_costs(struct json *json, const char *key, const struct costs *costs, size_t metric_count);
void json_counters(struct json *json, const struct catalog *catalog,
                   const struct span_counter *counters, size_t count);
// `kind`, and `file` and `line` if the label has them.
void json_label_details(struct json *json, const struct label *label);

#endif
