// Observations and limits in words, the same in text, JSON, Markdown and on standard error. The
// caller frees every `char *` result.
#ifndef ANALYZE_PRESENT_LIMITS_WORDS_H
#define ANALYZE_PRESENT_LIMITS_WORDS_H

#include "analyze/model/limits/ruling.h"
#include "analyze/support/units.h"

extern const char *const outcome_names[LIMIT_EXCEEDED + 1];

// `value` is in the metric's unit.
struct number_text format_amount(uint32_t metric, amount value);
// "+12 B (+3.5%)"
char *describe_change(uint32_t metric, amount old_value, amount value);

// "median time", "total self bytes", "count"
char *describe_quantity(const struct catalog *catalog, const struct quantity *quantity);
// "the total time of each span"
char *describe_subject(const struct run_pair *pair, const struct limit *limit);
// The span's path or the function's name, shortened. NULL for the whole trace, or a sum of several
// places.
char *describe_place(const struct run_pair *pair, const struct observation *seen);
char *describe_old_path(const struct snapshot *old, uint32_t node);
// "2 ms → 3 ms (+50.0%), which is 600 us over", or why that cannot be said.
char *describe_assessment(const struct limit *limit, const struct assessment *assessment);
// Why an unchecked assessment is that.
const char *assessment_reason(const struct assessment *assessment);
// What the times that the limits compared were corrected for, or NULL.
char *describe_machine(const struct run_pair *pair);

#endif
