// The one syntax of patterns, which is LeakSanitizer's: a substring, in which `*` stands for any
// text, a first `^` for the start and a last `$` for the end.
#ifndef ANALYZE_MODEL_PATTERN_H
#define ANALYZE_MODEL_PATTERN_H

#include <stdbool.h>

// A NULL text matches nothing.
bool pattern_matches(const char *pattern, const char *text);

#endif
