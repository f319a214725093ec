// Matches patterns against the names of functions.
#ifndef ANALYZE_SYMBOLS_FUNCTION_PATTERN_H
#define ANALYZE_SYMBOLS_FUNCTION_PATTERN_H

#include "analyze/support/pattern.h"
#include "analyze/symbols/symbolizer.h"

// Matches the short name, which is what views show. A pattern that spells out a bracket may go on
// from there into the parameters or template arguments: "parse(char" matches parse(char const*).
bool pattern_matches_function(const char *pattern, const struct function *function);
// The same for a function's two names.
bool pattern_matches_names(enum matching how, const char *pattern, const char *name,
                           const char *short_name);
// As user_patterns_match.
bool user_patterns_match_function(struct user_pattern *list, const struct function *function);

#endif
