#include "analyze/support/spelling.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_WORD = 200,
    SHORTEST_PREFIX = 3,
    LETTERS_FOR_A_SLIP = 3, // a shorter word is one slip from too many others
    LETTERS_FOR_TWO_SLIPS = 7,
    PREFIX_DISTANCE = 3, // any slip that is allowed is a likelier mistake
};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static int same(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// The fewest letters to add, drop, change or swap with a neighbour, counted up to `limit` + 1.
static size_t slips(const char *a, const char *b, size_t limit) {
    for (; *a && same(*a, *b); a++)
        b++;
    if (!*a || !*b)
        return least(strlen(a) + strlen(b), limit + 1);
    if (!limit)
        return 1;
    size_t rest = least(slips(a + 1, b, limit - 1), slips(a, b + 1, limit - 1));
    rest = least(rest, slips(a + 1, b + 1, limit - 1));
    if (same(a[0], b[1]) && same(a[1], b[0]))
        rest = least(rest, slips(a + 2, b + 2, limit - 1));
    return 1 + rest;
}

void spelling_consider(struct spelling *spelling, const char *word) {
    size_t length = strlen(spelling->typed), shorter = least(length, strlen(word));
    if (strlen(word) > LONGEST_WORD)
        return;
    size_t limit = (length >= LETTERS_FOR_A_SLIP) + (length >= LETTERS_FOR_TWO_SLIPS);
    size_t distance = slips(spelling->typed, word, limit);
    if (distance > limit) {
        if (shorter < SHORTEST_PREFIX || strncasecmp(spelling->typed, word, shorter) != 0)
            return;
        distance = PREFIX_DISTANCE;
    }
    if (!spelling->closest || distance < spelling->distance)
        *spelling = (struct spelling){spelling->typed, word, distance};
}

struct suggestion did_you_mean(const struct spelling *spelling) {
    struct suggestion suggestion = {""};
    if (spelling->closest)
        snprintf(suggestion.text, sizeof suggestion.text, "; did you mean '%.*s'?", LONGEST_WORD,
                 spelling->closest);
    return suggestion;
}
