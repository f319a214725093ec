// How limits fared: as text, as JSON, and as one line for standard error.
#ifndef ANALYZE_PRESENT_LIMITS_RULINGS_H
#define ANALYZE_PRESENT_LIMITS_RULINGS_H

#include "analyze/model/limits/ruling.h"
#include "analyze/present/output/json.h"

// Findings of one limit that text and Markdown list, unless the user asks for all.
enum { BRIEF_FINDINGS = 5 };

void print_ruling(const struct run_pair *pair, const struct ruling *ruling, uint64_t top);
// The members of a limit's object.
void json_ruling(struct json *json, const struct run_pair *pair, const struct ruling *ruling);
// The members that a median of `stats --baseline` has, as an offender and as a change.
void json_median_change(struct json *json, double old_median, double median, bool stands_out);
// The member `machine`.
void json_machine(struct json *json, const struct run_pair *pair);
// For one that does not hold: "was exceeded: ...". The caller frees it.
char *describe_failure(const struct run_pair *pair, const struct ruling *ruling);
// For one with `has_mean_over`. The caller frees it.
char *describe_mean_over(const struct run_pair *pair, const struct ruling *ruling);

#endif
