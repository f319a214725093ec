#include "analyze/cli/commands.h"

#include <string.h>

#define COMMANDS(X)                                                                                \
    X(overview_command)                                                                            \
    X(summary_command)                                                                             \
    X(graph_command)                                                                               \
    X(flat_command)                                                                                \
    X(bottom_up_command)                                                                           \
    X(tree_command)                                                                                \
    X(leaks_command)                                                                               \
    X(timeline_command)                                                                            \
    X(histogram_command)                                                                           \
    X(stats_command)                                                                               \
    X(diff_command)                                                                                \
    X(check_command)                                                                               \
    X(export_command)                                                                              \
    X(report_command)                                                                              \
    X(cachegrind_command)                                                                          \
    X(record_command)                                                                              \
    X(pack_command)

#define DECLARE(symbol) extern const struct command symbol;
COMMANDS(DECLARE)

#define ADDRESS(symbol) &(symbol),
static const struct command *const commands[] = {COMMANDS(ADDRESS)};

const struct command *default_command(void) {
    return command_at(0);
}

const struct command *command_at(size_t index) {
    return index < COUNT_OF(commands) ? commands[index] : NULL;
}

const struct command *command_named(const char *name) {
    for (size_t i = 0; command_at(i); i++)
        if (strcmp(command_at(i)->name, name) == 0)
            return command_at(i);
    return NULL;
}
