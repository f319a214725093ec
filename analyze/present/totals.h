// The totals of an analysis's latest replay, as text and as JSON.
#ifndef ANALYZE_PRESENT_TOTALS_H
#define ANALYZE_PRESENT_TOTALS_H

#include "analyze/model/analysis.h"
#include "analyze/present/output/json.h"

// The command, how it ran and ended, and the totals, in a few lines.
void print_totals(const struct analysis *analysis);
// The same, then the cost of tracing, the pools and at most `process_rows` processes.
void print_summary(const struct analysis *analysis, uint64_t process_rows);
// Into an open object: command, duration_ns, totals, processes, pools and the rest.
void json_summary(struct json *json, const struct analysis *analysis);

#endif
