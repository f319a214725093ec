// What a user probably meant by a word that the command line does not have: a slip of the fingers,
// or the word that another profiler uses.
#ifndef ANALYZE_CLI_NEAR_MISSES_H
#define ANALYZE_CLI_NEAR_MISSES_H

#include "analyze/cli/command.h"
#include "analyze/support/spelling.h"

// Each gives the end of an error's message, as did_you_mean does.
struct suggestion suggest_command(const char *word);
// `word` is as typed, with its dashes and any "=VALUE".
struct suggestion suggest_option(const struct command *command, const char *word);
// `choices` is as in "span|stack|both".
struct suggestion suggest_choice(const char *word, const char *choices);

// The choice that `word` is another name for, as "function" is for "stack"; else `word`.
const char *usual_choice(const char *word);

#endif
