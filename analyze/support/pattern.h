// The one syntax of patterns, which extends LeakSanitizer's: a substring, in which `*` stands for
// any text, a first `^` for the start and a last `$` for the end. A backslash makes any of the
// three an ordinary character. docs/reference/patterns.md describes it.
#ifndef ANALYZE_SUPPORT_PATTERN_H
#define ANALYZE_SUPPORT_PATTERN_H

#include "analyze/support/memory.h"

#include <stdbool.h>

// A search only chooses the rows that are shown, so it may be lenient: it ignores case, and also
// finds a text that holds the pattern just as it was typed.
enum matching { MATCH_STRICTLY, MATCH_AS_SEARCH };

// A NULL text matches nothing.
bool pattern_matches_as(enum matching how, const char *pattern, const char *text);
bool pattern_matches(const char *pattern, const char *text); // strictly
bool any_pattern_matches(const char *const *patterns, size_t count, const char *text);
#define MATCHES_ANY(fixed_array, text) any_pattern_matches(fixed_array, COUNT_OF(fixed_array), text)

// One of a list that the user typed, so that one which matched nothing can be pointed out.
struct user_pattern {
    const char *text;
    struct user_pattern *next;
    _Atomic bool has_matched;
};

// Whether any of the list matches. It marks each one that does.
bool user_patterns_match(struct user_pattern *list, const char *text);

#endif
