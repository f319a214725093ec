#include "analyze/cli/parse.h"

#include "analyze/cli/commands.h"
#include "analyze/cli/near_misses.h"
#include "analyze/support/units.h"

#include <string.h>
#include <unistd.h>

static bool is_option(const char *word) {
    return word[0] == '-' && word[1];
}

// The value that is part of the option's own word, or NULL.
static const char *attached_value(const char *word) {
    const char *rest = word + option_length(word);
    return *rest ? rest + (word[1] == '-') : NULL;
}

static const struct command *first_command_with(const char *word) {
    for (size_t i = 0; command_at(i); i++)
        if (find_option(command_at(i), word))
            return command_at(i);
    return NULL;
}

static char **first_operand(char **words) {
    for (; *words && is_option(*words); words++) {
        if (strcmp(*words, "--") == 0)
            return NULL;
        const struct command *owner = first_command_with(*words);
        if (owner && find_option(owner, *words)->kind != OPTION_FLAG && !attached_value(*words) &&
            words[1])
            words++;
    }
    return *words ? words : NULL;
}

static bool parse_choice(const char *text, const char *choices, uint64_t *index) {
    for (*index = 0; *choices; ++*index) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && memcmp(text, choices, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

// NULL if the value is good; otherwise what the option takes.
static const char *parse_value(struct given_option *option) {
    const char *text = option->text;
    uint64_t *number = &option->number;
    switch (option->spec->kind) {
    case OPTION_NUMBER:
        return parse_count(text, number) ? NULL : "a whole number";
    case OPTION_POSITIVE:
        return parse_count(text, number) && *number ? NULL : "a whole number from 1";
    case OPTION_SIZE:
        return parse_size(text, number) ? NULL : "a size such as 4096, 512K or 1.5G";
    case OPTION_DURATION:
        return parse_duration(text, number) ? NULL : "a time such as 250ms or 1.5s";
    case OPTION_CHOICE:
        return parse_choice(usual_choice(text), option->spec->value_name, number)
                   ? NULL
                   : option->spec->value_name;
    default:
        return NULL;
    }
}

static bool reject_option(const struct command *command, const char *word, struct error *error) {
    int length = (int)strcspn(word, "=");
    const struct command *owner = first_command_with(word);
    struct suggestion suggestion = suggest_option(command, word);
    if (owner)
        return FAIL(error, "%.*s does not apply to %s, but to commands such as %s%s", length, word,
                    command->name, owner->name, suggestion.text);
    if (suggestion.text[0])
        return FAIL(error, "unknown option %.*s%s", length, word, suggestion.text);
    return FAIL(error, "unknown option %.*s; see 'spananalyze %s --help'", length, word,
                command->name);
}

// Leaves `*cursor` at the last word that it used.
static bool parse_option(char ***cursor, struct invocation *invocation, struct error *error) {
    const char *word = **cursor;
    const struct option_spec *spec = find_option(invocation->command, word);
    if (!spec)
        return reject_option(invocation->command, word, error);
    struct given_option option = {.spec = spec, .text = attached_value(word)};
    if (spec->kind == OPTION_FLAG && option.text)
        return FAIL(error, "--%s takes no value", spec->name);
    if (spec->kind != OPTION_FLAG && !option.text) {
        option.text = *++*cursor;
        if (!option.text)
            return FAIL(error, "--%s needs a value: %s", spec->name, spec->value_name);
    }
    const char *expected = parse_value(&option);
    if (expected)
        return FAIL(error, "--%s takes %s, not '%s'%s", spec->name, expected, option.text,
                    spec->kind == OPTION_CHOICE ? suggest_choice(option.text, expected).text : "");
    ARRAY_PUSH(&invocation->arguments.options, option);
    return true;
}

static bool check_files(const struct invocation *invocation, struct error *error) {
    const struct command *command = invocation->command;
    const char *const *files = invocation->arguments.files.items;
    size_t count = invocation->arguments.files.count;
    if (count < command->min_files && !invocation->command_was_named)
        return FAIL(error, "no trace was named; see 'spananalyze --help'");
    if (count < command->min_files)
        return FAIL(error, "a file is missing; usage: spananalyze %s [OPTIONS] %s", command->name,
                    command->operands);
    if (count <= command->max_files)
        return true;
    if (!invocation->command_was_named && command_named(files[1]))
        return FAIL(error, "the command comes before the trace: spananalyze %s %s", files[1],
                    files[0]);
    return FAIL(error, "unexpected '%s'; usage: spananalyze %s [OPTIONS] %s",
                files[command->max_files], command->name, command->operands);
}

// The first operand is no command, and no file. It was meant as a command if it is like one, or if
// a trace follows it.
static bool check_missing_file(char **name, struct error *error) {
    struct suggestion suggestion = suggest_command(*name);
    char **next = first_operand(name + 1);
    if (!suggestion.text[0] && (!next || command_named(*next)))
        return true;
    return FAIL(error, "unknown view '%s'%s", *name,
                suggestion.text[0] ? suggestion.text : "; see 'spananalyze --help'");
}

bool parse_command_line(char **words, struct invocation *invocation, struct error *error) {
    char **name = first_operand(words);
    bool asks_for_help = name && strcmp(*name, "help") == 0 && access(*name, F_OK) != 0;
    if (asks_for_help)
        name = first_operand(name + 1);
    const struct command *named = name ? command_named(*name) : NULL;
    const struct command *command = named ? named : default_command();
    *invocation = (struct invocation){.command = command, .command_was_named = named != NULL};
    if (name && !named && access(*name, F_OK) != 0 && !check_missing_file(name, error))
        return false;
    if (asks_for_help) {
        invocation->action = ACTION_HELP;
        return true;
    }
    struct arguments *arguments = &invocation->arguments;
    arguments->words = words;
    bool options_ended = false;
    for (char **word = words; *word; word++) {
        if (named && word == name)
            continue;
        if (options_ended || !is_option(*word)) {
            if (command->runs_program && (options_ended || !command->max_files)) {
                arguments->program = word;
                break;
            }
            ARRAY_PUSH(&arguments->files, *word);
        } else if (strcmp(*word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            invocation->action = ACTION_HELP;
            return true;
        } else if (strcmp(*word, "--version") == 0) {
            invocation->action = ACTION_VERSION;
            return true;
        } else if (!parse_option(&word, invocation, error)) {
            return false;
        }
    }
    return check_files(invocation, error);
}

void invocation_release(struct invocation *invocation) {
    free(invocation->arguments.options.items);
    free(invocation->arguments.files.items);
}
