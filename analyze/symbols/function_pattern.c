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

bool pattern_matches_function(const char *pattern, const struct function *function) {
    if (pattern_matches(pattern, function->short_name))
        return true;
    if (!strpbrk(pattern, "(<["))
        return false;
    char *wanted = with_closed_brackets(pattern);
    char *name = with_closed_brackets(function->name);
    size_t first_piece = strcspn(wanted, "*$");
    bool matches = pattern_matches(
        wanted, *wanted == '^' ? name : find_in_name(name, wanted, first_piece, strncmp));
    free(wanted);
    free(name);
    return matches;
}
