// Matches patterns against the names of functions.
#ifndef ANALYZE_SYMBOLS_FUNCTION_PATTERN_H
#define ANALYZE_SYMBOLS_FUNCTION_PATTERN_H

#include "analyze/support/pattern.h"
#include "analyze/symbols/symbolizer.h"

// Matches the short name, which is what views show. A pattern that spells out a bracket may go on
// from there into the parameters or template arguments: "parse(char" matches parse(char const*).
bool pattern_matches_function(const char *pattern, const struct function *function);

#endif
