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
