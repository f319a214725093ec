// What a command of spananalyze is, and how it reads its arguments. A command is one file that
// defines a `const struct command NAME_command`, and one line in commands.c. The parser checks
// every value against the option's kind, so a command only looks values up.
#ifndef ANALYZE_CLI_COMMAND_H
#define ANALYZE_CLI_COMMAND_H

#include "analyze/support/error.h"
#include "analyze/support/memory.h"
#include "analyze/support/pattern.h"

#include <stdint.h>

enum exit_status {
    STATUS_DONE = 0,
    STATUS_LIMIT = 1,  // a limit that the user set was exceeded or could not be checked
    STATUS_FAILED = 2, // bad usage or unreadable input
};

enum option_kind {
    OPTION_FLAG,     // takes no value
    OPTION_TEXT,     // any text
    OPTION_NUMBER,   // a whole number from 0
    OPTION_POSITIVE, // a whole number from 1
    OPTION_SIZE,     // "512K", in bytes
    OPTION_DURATION, // "1.5s", in nanoseconds
    OPTION_CHOICE,   // one of the words of `value_name`, as in "span|stack|both"; gives its index
};

// A table of options ends with {0}.
struct option_spec {
    const char *name; // without the dashes
    char letter;      // the short form, or 0
    enum option_kind kind;
    const char *value_name; // "N", "FILE"; NULL for a flag
    const char *help;       // a phrase in lower case; --help wraps it
};

struct example {
    const char *arguments; // what follows "spananalyze "
    const char *purpose;
};

struct given_option {
    const struct option_spec *spec;
    const char *text;
    uint64_t number;
    struct user_pattern pattern; // see option_patterns
    const char *idle_remark;     // see option_is_idle
};

struct arguments {
    ARRAY(struct given_option) options; // in the order given
    ARRAY(const char *) files;
    char **words;   // the whole command line but the program's name, ended by NULL
    char **program; // for a command that runs one: its words, ended by NULL; NULL if none is given
};

#define MAX_OPTION_TABLES 8
#define MAX_EXAMPLES 8

struct command {
    const char *name;
    const char *summary;     // a phrase for the list of commands
    const char *operands;    // for the usage line: "TRACE", "OLD NEW", "-- COMMAND..."
    const char *description; // sentences for --help, or NULL; '\n' starts a new line
    const struct option_spec *options[MAX_OPTION_TABLES]; // its own table, and shared ones
    struct example examples[MAX_EXAMPLES];
    unsigned min_files;
    unsigned max_files;
    // The words after "--" are a program. With max_files 0, so is everything from the first
    // operand.
    bool runs_program;
    // Returns the exit status. If it sets `error`, main prints the message, whatever the status.
    int (*run)(const struct arguments *arguments, struct error *error);
};

// Shared tables. Those of trace views are in options/.
extern const struct option_spec json_options[];   // --json
extern const struct option_spec output_options[]; // -o, --output FILE

// `word` is as in "--top", "--top=3" or "-o". NULL if the command has no such option.
const struct option_spec *find_option(const struct command *command, const char *word);
// The length of the word without its value.
size_t option_length(const char *word);

// An option given twice has its last value. One that the command does not declare is absent.
bool option_given(const struct arguments *arguments, const char *name);
// NULL if absent. Every kind but a flag has a text.
const char *option_text(const struct arguments *arguments, const char *name);
// The value of a number, size, duration or choice.
uint64_t option_number(const struct arguments *arguments, const char *name, uint64_t if_absent);
// Every value of an option that may be repeated, ended by NULL. The caller frees the array.
// `count` may be NULL.
const char **option_texts(const struct arguments *arguments, const char *name, size_t *count);
// The same as a list, or NULL. Each one that has matched nothing when the command ends gets the
// remark, as with option_is_idle. The list lives as long as the arguments.
struct user_pattern *option_patterns(const struct arguments *arguments, const char *name,
                                     const char *remark);

// Notes that an option, if it was given, can have no effect on this trace. The remark is printed
// after the option when the command ends: "has no effect: ...". The first one stays.
void option_is_idle(const struct arguments *arguments, const char *name, const char *remark);

#endif
