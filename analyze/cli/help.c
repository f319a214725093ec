#include "analyze/cli/help.h"

#include "analyze/cli/commands.h"
#include "analyze/present/output/terminal.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { HELP_WIDTH = 80, COMMAND_TEXT_COLUMN = 14, OPTION_TEXT_COLUMN = 28 };

// Follows an entry's name, of which `used` columns are printed, with its text.
static void print_entry_text(int used, int column, const char *text) {
    if (used + 2 > column) {
        putchar('\n');
        used = 0;
    }
    printf("%*s", column - used, "");
    print_wrapped(text, column, HELP_WIDTH);
}

static void print_option(const struct option_spec *spec) {
    int used = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
    used += printf("--%s", spec->name);
    if (spec->value_name)
        used += printf(" %s", spec->value_name);
    print_entry_text(used, OPTION_TEXT_COLUMN, spec->help);
}

static void print_options(const struct command *command) {
    bool takes_patterns = false;
    puts("\nOptions:");
    for (size_t i = 0; i < MAX_OPTION_TABLES && command->options[i]; i++)
        for (const struct option_spec *spec = command->options[i]; spec->name; spec++) {
            print_option(spec);
            takes_patterns |= spec->value_name && strcmp(spec->value_name, "PATTERN") == 0;
        }
    print_option(&(struct option_spec){"help", 'h', OPTION_FLAG, NULL, "print this help"});
    print_option(&(struct option_spec){"version", 0, OPTION_FLAG, NULL, "print the version"});
    if (takes_patterns)
        puts("\nA PATTERN matches any part of a name: * is any text, ^ the start and $ the end.");
}

static void print_examples(const struct command *command) {
    for (size_t i = 0; i < MAX_EXAMPLES && command->examples[i].arguments; i++) {
        printf("%s  spananalyze %s\n      ", i ? "" : "\nExamples:\n",
               command->examples[i].arguments);
        print_wrapped(command->examples[i].purpose, 6, HELP_WIDTH);
    }
}

void print_program_help(void) {
    puts("Usage: spananalyze [OPTIONS] TRACE\n"
         "  or:  spananalyze COMMAND [OPTIONS] TRACE\n"
         "Say which unit of work took the time, took the memory and kept it.\n"
         "\n"
         "'LD_PRELOAD=libspantrace.so ./app' writes the trace, trace.zst. Without a\n"
         "command, spananalyze prints its overview. 'spananalyze COMMAND --help' gives a\n"
         "command's options and examples.\n"
         "\n"
         "Commands:");
    for (size_t i = 0; command_at(i); i++) {
        if (question_at(i)) {
            print_styled(STYLE_BOLD, " %s", question_at(i));
            putchar('\n');
        }
        print_entry_text(printf("  %s", command_at(i)->name), COMMAND_TEXT_COLUMN,
                         command_at(i)->summary);
    }
    print_options(default_command());
    print_examples(default_command());
    puts("\nExit status:\n"
         "  0  done, with warnings if the trace is incomplete\n"
         "  1  a limit that you set was exceeded or could not be checked\n"
         "  2  bad usage or unreadable input");
}

void print_command_help(const struct command *command) {
    printf("Usage: spananalyze %s [OPTIONS] %s\n", command->name, command->operands);
    printf("%c%s.\n", toupper((unsigned char)command->summary[0]), command->summary + 1);
    if (command->description) {
        putchar('\n');
        print_wrapped(command->description, 0, HELP_WIDTH);
    }
    print_options(command);
    print_examples(command);
}
