// The one syntax of patterns, which is LeakSanitizer's: a substring, in which `*` stands for any
// text, a first `^` for the start and a last `$` for the end.
#ifndef ANALYZE_MODEL_PATTERN_H
#define ANALYZE_MODEL_PATTERN_H

#include "analyze/support/memory.h"
#include "analyze/symbols/symbolizer.h"

#include <stdbool.h>

// A NULL text matches nothing.
bool pattern_matches(const char *pattern, const char *text);
bool any_pattern_matches(const char *const *patterns, size_t count, const char *text);
#define MATCHES_ANY(fixed_array, text) any_pattern_matches(fixed_array, COUNT_OF(fixed_array), text)

// Matches the short name, which is what views show. A pattern that spells out a bracket may go on
// from there into the parameters or template arguments: "parse(char" matches parse(char const*).
bool pattern_matches_function(const char *pattern, const struct function *function);

#endif
