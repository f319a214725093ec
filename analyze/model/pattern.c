#include "analyze/model/pattern.h"

#include "analyze/symbols/names.h"

#include <string.h>

bool pattern_matches(const char *pattern, const char *text) {
    if (!text)
        return false;
    bool at_start = *pattern == '^';
    pattern += at_start;
    for (;; at_start = false) {
        size_t piece = strcspn(pattern, "*");
        size_t remaining = strlen(text);
        if (!pattern[piece] && piece && pattern[piece - 1] == '$') {
            piece--;
            return (at_start ? remaining == piece : remaining >= piece) &&
                   memcmp(text + remaining - piece, pattern, piece) == 0;
        }
        const char *found = memmem(text, remaining, pattern, piece);
        if (!found || (at_start && found != text))
            return false;
        if (!pattern[piece])
            return true;
        text = found + piece;
        pattern += piece + 1;
    }
}

bool any_pattern_matches(const char *const *patterns, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++)
        if (pattern_matches(patterns[i], text))
            return true;
    return false;
}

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
