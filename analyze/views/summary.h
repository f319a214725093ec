// The parts of `summary` that other views show too. They read the analysis's latest replay.
#ifndef ANALYZE_VIEWS_SUMMARY_H
#define ANALYZE_VIEWS_SUMMARY_H

#include "analyze/model/analysis.h"
#include "analyze/print/json.h"

// The command, how it ran and ended, and the totals, in a few lines.
void print_totals(const struct analysis *analysis);
// Into an open object: command, duration_ns, totals, processes, pools and the rest.
void json_summary(struct json *json, const struct analysis *analysis);

#endif
