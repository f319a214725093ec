// The tree of the chosen processes, as text and as JSON.
#ifndef ANALYZE_PRESENT_PROCESSES_H
#define ANALYZE_PRESENT_PROCESSES_H

#include "analyze/model/analysis.h"
#include "analyze/model/costs/sort_key.h"
#include "analyze/present/output/json.h"
#include "analyze/support/units.h"

// "exit 0", "SIGKILL", "exec", "running" or "unknown".
struct number_text format_process_end(const struct trace_process *process);
size_t count_chosen_processes(const struct analysis *analysis);

// The chosen processes: the first, which is the root of the tree, and then by peak. The caller
// frees it.
struct ranked *rank_processes(const struct analysis *analysis, size_t *count);

// True if "live" alone would mislead: it is a sum over processes that did not end together.
bool live_needs_splitting(const struct heap_totals *totals);
// For a view whose "live" is that sum: says what it is made of, if it needs splitting.
void print_live_note(const struct analysis *analysis, const char *prefix);

// At most `limit` rows: those with the greatest peaks.
void print_processes(const struct analysis *analysis, uint64_t limit);
void json_processes(struct json *json, const struct analysis *analysis);
// Writes `totals`.
void json_heap_totals(struct json *json, const struct heap_totals *totals);

#endif
