#include "analyze/symbols/function_pattern.h"

#include "analyze/symbols/names.h"

#include <string.h>

// GNU's tools close nested templates with "> >", and LLVM's with ">>".
static char *with_closed_brackets(const char *text) {
    char *copy = xstrdup(text);
    char *end = copy;
    for (const char *at = text; *at; at++)
        if (at == text || strncmp(at - 1, "> >", 3) != 0)
            *end++ = *at;
    *end = '\0';
    return copy;
}

bool pattern_matches_names(enum matching how, const char *pattern, const char *name,
                           const char *short_name) {
    if (pattern_matches_as(how, pattern, short_name))
        return true;
    if (!strpbrk(pattern, "(<["))
        return false;
    char *wanted = with_closed_brackets(pattern);
    char *closed = with_closed_brackets(name);
    const char *start = *wanted == '^'
                            ? closed
                            : find_in_name(closed, wanted, strcspn(wanted, "*$\\"),
                                           how == MATCH_AS_SEARCH ? strncasecmp : strncmp);
    bool matches = pattern_matches_as(how, wanted, start);
    free(wanted);
    free(closed);
    return matches;
}

bool pattern_matches_function(const char *pattern, const struct function *function) {
    return pattern_matches_names(MATCH_STRICTLY, pattern, function->name, function->short_name);
}

bool user_patterns_match_function(struct user_pattern *list, const struct function *function) {
    bool matches = false;
    for (; list; list = list->next)
        if (pattern_matches_function(list->text, function)) {
            list->has_matched = true;
            matches = true;
        }
    return matches;
}
