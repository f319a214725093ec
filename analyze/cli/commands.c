#include "analyze/cli/commands.h"

#include <string.h>

// In the order of --help. The first command of a group has the question that the group answers.
#define COMMANDS(X)                                                                                \
    X(record_command, "How do I get a trace, or send one to someone?")                             \
    X(attach_command, NULL)                                                                        \
    X(candidates_command, NULL)                                                                    \
    X(pack_command, NULL)                                                                          \
    X(overview_command, "What happened in this run?")                                              \
    X(summary_command, NULL)                                                                       \
    X(graph_command, "Where did the time and the memory go?")                                      \
    X(flat_command, NULL)                                                                          \
    X(bottom_up_command, NULL)                                                                     \
    X(leaks_command, "Why is the heap large, or growing?")                                         \
    X(holders_command, NULL)                                                                       \
    X(scan_command, NULL)                                                                          \
    X(fragmentation_command, NULL)                                                                 \
    X(timeline_command, NULL)                                                                      \
    X(histogram_command, NULL)                                                                     \
    X(stats_command, "What is slow?")                                                              \
    X(tree_command, NULL)                                                                          \
    X(cachegrind_command, NULL)                                                                    \
    X(diff_command, "Did a change make it worse?")                                                 \
    X(check_command, NULL)                                                                         \
    X(report_command, "How do I see it as a flame graph, or in another viewer?")                   \
    X(serve_command, NULL)                                                                         \
    X(export_command, NULL)

#define DECLARE(symbol, question) extern const struct command symbol;
COMMANDS(DECLARE)

#define ENTRY(symbol, question) {&(symbol), question},
static const struct {
    const struct command *command;
    const char *question;
} commands[] = {COMMANDS(ENTRY)};

const struct command *default_command(void) {
    return &overview_command;
}

const struct command *command_at(size_t index) {
    return index < COUNT_OF(commands) ? commands[index].command : NULL;
}

const char *question_at(size_t index) {
    return commands[index].question;
}

const struct command *command_named(const char *name) {
    for (size_t i = 0; command_at(i); i++)
        if (strcmp(command_at(i)->name, name) == 0)
            return command_at(i);
    return NULL;
}
