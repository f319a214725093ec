// Prints --help from the commands' tables. Man pages and shell completion are made from it, so the
// layout is regular: "Usage:", sentences, then the sections "Commands:", "Options:" and
// "Examples:", whose entries are indented and set off from their text by two spaces or more. A
// question, indented by one space, opens each group of commands.
#ifndef ANALYZE_CLI_HELP_H
#define ANALYZE_CLI_HELP_H

#include "analyze/cli/command.h"

void print_program_help(void);
void print_command_help(const struct command *command);

#endif
