// What is worth saying about a command line once its command has run: an option that had no effect,
// and an output that is far larger than the trace. Neither makes a number wrong, so they go to
// standard error, and are no warnings of the view.
#ifndef ANALYZE_CLI_REMARKS_H
#define ANALYZE_CLI_REMARKS_H

#include "analyze/cli/command.h"

// Call it after the output has been flushed.
void print_remarks(const struct command *command, const struct arguments *arguments);

#endif
