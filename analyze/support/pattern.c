#include "analyze/support/pattern.h"

#include <string.h>

// Copies the text up to the next `*`, the last `$` or the end, and returns where it stopped.
static const char *take_piece(const char *pattern, char *piece) {
    for (; *pattern && *pattern != '*' && strcmp(pattern, "$") != 0; pattern++) {
        pattern += *pattern == '\\' && pattern[1] && strchr("*^$", pattern[1]);
        *piece++ = *pattern;
    }
    *piece = '\0';
    return pattern;
}

// `piece` has room for the whole pattern.
static bool match_pieces(enum matching how, const char *pattern, const char *text, char *piece) {
    bool at_start = *pattern == '^';
    for (pattern += at_start;; pattern++, at_start = false) {
        pattern = take_piece(pattern, piece);
        size_t length = strlen(piece);
        const char *from = text;
        if (*pattern == '$' && strlen(text) > length)
            from += strlen(text) - length;
        const char *found = how == MATCH_AS_SEARCH ? strcasestr(from, piece) : strstr(from, piece);
        if (!found || (at_start && found != text))
            return false;
        if (*pattern != '*')
            return true;
        text = found + length;
    }
}

bool pattern_matches_as(enum matching how, const char *pattern, const char *text) {
    if (!text)
        return false;
    char *piece = xstrdup(pattern);
    bool matches = match_pieces(how, pattern, text, piece);
    free(piece);
    return matches || (how == MATCH_AS_SEARCH && strcasestr(text, pattern));
}

bool pattern_matches(const char *pattern, const char *text) {
    return pattern_matches_as(MATCH_STRICTLY, pattern, text);
}

bool any_pattern_matches(const char *const *patterns, size_t count, const char *text) {
    for (size_t i = 0; i < count; i++)
        if (pattern_matches(patterns[i], text))
            return true;
    return false;
}

bool user_patterns_match(struct user_pattern *list, const char *text) {
    bool matches = false;
    for (; list; list = list->next)
        if (pattern_matches(list->text, text)) {
            list->has_matched = true;
            matches = true;
        }
    return matches;
}
