#include "analyze/support/pattern.h"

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
