// Turns the command line into a command and its checked arguments. Options may stand before or
// after the files, as `--name VALUE`, `--name=VALUE`, `-o VALUE` or `-oVALUE`. Names are never
// abbreviated, so a new option cannot change what a script means.
#ifndef ANALYZE_CLI_PARSE_H
#define ANALYZE_CLI_PARSE_H

#include "analyze/cli/command.h"

struct invocation {
    enum { ACTION_RUN, ACTION_HELP, ACTION_VERSION } action;
    const struct command *command;
    bool command_was_named;
    struct arguments arguments;
};

// `words` are those after the program's name, ended by NULL; the result points into them.
// Release the invocation whether or not this succeeds.
bool parse_command_line(char **words, struct invocation *invocation, struct error *error);
void invocation_release(struct invocation *invocation);

#endif
