// The one syntax of patterns, which is LeakSanitizer's: a substring, in which `*` stands for any
// text, a first `^` for the start and a last `$` for the end.
#ifndef ANALYZE_SUPPORT_PATTERN_H
#define ANALYZE_SUPPORT_PATTERN_H

#include "analyze/support/memory.h"

#include <stdbool.h>

// A NULL text matches nothing.
bool pattern_matches(const char *pattern, const char *text);
bool any_pattern_matches(const char *const *patterns, size_t count, const char *text);
#define MATCHES_ANY(fixed_array, text) any_pattern_matches(fixed_array, COUNT_OF(fixed_array), text)

#endif
