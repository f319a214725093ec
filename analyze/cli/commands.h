// The table of commands.
#ifndef ANALYZE_CLI_COMMANDS_H
#define ANALYZE_CLI_COMMANDS_H

#include "analyze/cli/command.h"

// The overview, which runs when no command is named.
const struct command *default_command(void);
// The commands in the order of --help, from 0; NULL past the last.
const struct command *command_at(size_t index);
// The user's question that the commands from this one on answer; NULL within a group.
const char *question_at(size_t index);
// NULL if there is none of that name.
const struct command *command_named(const char *name);

#endif
