// Finds the word that a mistyped one was meant to be.
//
//   struct spelling spelling = {.typed = text};
//   for (each known word)
//       spelling_consider(&spelling, word);
//   return FAIL(error, "unknown colour '%s'%s", text, did_you_mean(&spelling).text);
#ifndef ANALYZE_SUPPORT_SPELLING_H
#define ANALYZE_SUPPORT_SPELLING_H

#include <stddef.h>

struct spelling {
    const char *typed;
    const char *closest; // NULL while no word is near; borrowed
    size_t distance;
};

// A word is near if it differs in case or by a slip or two of the fingers, or if one of the two
// starts with the other. Of equally near words the first stays.
void spelling_consider(struct spelling *spelling, const char *word);

struct suggestion {
    char text[256];
};

// "; did you mean 'graph'?", or "" if no word was near.
struct suggestion did_you_mean(const struct spelling *spelling);

#endif
