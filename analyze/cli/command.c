#include "analyze/cli/command.h"

#include <string.h>

const struct option_spec json_options[] = {
    {"json", 0, OPTION_FLAG, NULL, "print one JSON object instead of text"},
    {0},
};

const struct option_spec output_options[] = {
    {"output", 'o', OPTION_TEXT, "FILE", "write to FILE; - is standard output"},
    {0},
};

size_t option_length(const char *word) {
    return word[1] == '-' ? strcspn(word, "=") : 2;
}

static bool word_names(const char *word, const struct option_spec *spec) {
    if (word[1] != '-')
        return word[1] == spec->letter;
    size_t length = option_length(word) - 2;
    return strlen(spec->name) == length && memcmp(spec->name, word + 2, length) == 0;
}

const struct option_spec *find_option(const struct command *command, const char *word) {
    for (size_t i = 0; i < MAX_OPTION_TABLES && command->options[i]; i++)
        for (const struct option_spec *spec = command->options[i]; spec->name; spec++)
            if (word_names(word, spec))
                return spec;
    return NULL;
}

static const struct given_option *last_given(const struct arguments *arguments, const char *name) {
    for (size_t i = arguments->options.count; i-- > 0;)
        if (strcmp(arguments->options.items[i].spec->name, name) == 0)
            return &arguments->options.items[i];
    return NULL;
}

bool option_given(const struct arguments *arguments, const char *name) {
    return last_given(arguments, name) != NULL;
}

const char *option_text(const struct arguments *arguments, const char *name) {
    const struct given_option *option = last_given(arguments, name);
    return option ? option->text : NULL;
}

uint64_t option_number(const struct arguments *arguments, const char *name, uint64_t if_absent) {
    const struct given_option *option = last_given(arguments, name);
    return option ? option->number : if_absent;
}

const char **option_texts(const struct arguments *arguments, const char *name, size_t *count) {
    const char **texts = xcalloc(arguments->options.count + 1, sizeof *texts);
    size_t found = 0;
    for (size_t i = 0; i < arguments->options.count; i++)
        if (strcmp(arguments->options.items[i].spec->name, name) == 0)
            texts[found++] = arguments->options.items[i].text;
    if (count)
        *count = found;
    return texts;
}

struct user_pattern *option_patterns(const struct arguments *arguments, const char *name,
                                     const char *remark) {
    struct user_pattern *list = NULL;
    for (size_t i = 0; i < arguments->options.count; i++) {
        struct given_option *option = &arguments->options.items[i];
        if (strcmp(option->spec->name, name) != 0)
            continue;
        option->pattern.text = option->text;
        option->pattern.next = list;
        list = &option->pattern;
    }
    option_is_idle(arguments, name, remark);
    return list;
}

void option_is_idle(const struct arguments *arguments, const char *name, const char *remark) {
    for (size_t i = 0; i < arguments->options.count; i++) {
        struct given_option *option = &arguments->options.items[i];
        if (strcmp(option->spec->name, name) == 0 && !option->idle_remark)
            option->idle_remark = remark;
    }
}
