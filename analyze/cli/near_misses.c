#include "analyze/cli/near_misses.h"

#include "analyze/cli/commands.h"

#include <string.h>

// A table of them ends with {0}.
struct synonyms {
    const char *ours;
    const char *others[8];
};

static const struct synonyms command_synonyms[] = {
    {"record", {"run", "profile"}},
    {"summary", {"info", "totals", "processes"}},
    {"graph", {"top-down", "topdown", "calltree", "callgraph", "callees"}},
    {"flat", {"top", "hotspots", "functions", "table"}},
    {"bottom-up", {"callers", "sites", "inverted"}},
    {"tree", {"spans", "instances"}},
    {"graph --at peak", {"peak"}},
    {"timeline", {"massif", "chart", "plot", "heap"}},
    {"histogram", {"sizes", "lifetimes"}},
    {"stats", {"statistics", "percentiles"}},
    {"diff", {"compare", "cmp"}},
    {"check", {"gate", "limits"}},
    {"report", {"html", "flamegraph", "flame", "flame-graph", "gui"}},
    {"export --format firefox", {"firefox"}},
    {"export --format chrome", {"chrome", "perfetto", "speedscope"}},
    {"export --format pprof", {"pprof"}},
    {"export --format folded", {"folded", "collapse"}},
    {"export --format callgrind", {"callgrind", "kcachegrind"}},
    {"--version", {"version"}},
    {0},
};

static const struct synonyms option_synonyms[] = {
    {"top", {"n", "limit", "head", "rows", "max-rows"}},
    {"depth", {"max-depth", "levels"}},
    {"search", {"filter", "grep", "find", "match"}},
    {"focus", {"span", "path", "root"}},
    {"skip", {"exclude", "ignore", "hide"}},
    {"sort", {"metric", "order", "sort-by"}},
    {"by", {"group", "group-by"}},
    {"from", {"since", "start", "after"}},
    {"to", {"until", "end", "before"}},
    {"pid", {"p", "process"}},
    {"thread", {"tid"}},
    {"json", {"format"}},
    {"limit", {"max-growth"}},
    {"max-growth", {"limit", "threshold"}},
    {0},
};

static const struct synonyms choice_synonyms[] = {
    {"stack", {"function", "functions", "stacks"}},
    {"span", {"spans"}},
    {"markdown", {"md"}},
    {"folded", {"flamegraph", "collapsed"}},
    {"chrome", {"perfetto", "speedscope"}},
    {"callgrind", {"kcachegrind"}},
    {0},
};

static const char *our_word(const struct synonyms *table, const char *word) {
    for (; table->ours; table++)
        for (size_t i = 0; i < COUNT_OF(table->others) && table->others[i]; i++)
            if (strcmp(word, table->others[i]) == 0)
                return table->ours;
    return NULL;
}

struct suggestion suggest_command(const char *word) {
    struct spelling spelling = {.typed = word, .closest = our_word(command_synonyms, word)};
    // "summary.zst" is a file that is missing.
    for (size_t i = 0; command_at(i) && !strpbrk(word, "./"); i++)
        spelling_consider(&spelling, command_at(i)->name);
    return did_you_mean(&spelling);
}

struct suggestion suggest_option(const struct command *command, const char *word) {
    word += strspn(word, "-");
    char *name = xasprintf("%.*s", (int)strcspn(word, "="), word);
    const char *ours = our_word(option_synonyms, name);
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < MAX_OPTION_TABLES && command->options[i]; i++)
        for (const struct option_spec *spec = command->options[i]; spec->name; spec++)
            if (ours && strcmp(spec->name, ours) == 0)
                spelling = (struct spelling){name, spec->name, 0};
            else
                spelling_consider(&spelling, spec->name);
    spelling_consider(&spelling, "help");
    spelling_consider(&spelling, "version");
    char *option = spelling.closest ? xasprintf("--%s", spelling.closest) : NULL;
    struct suggestion suggestion = did_you_mean(&(struct spelling){.closest = option});
    free(option);
    free(name);
    return suggestion;
}

struct suggestion suggest_choice(const char *word, const char *choices) {
    struct spelling spelling = {.typed = word};
    char *copy = xstrdup(choices);
    for (char *rest = copy; rest;)
        spelling_consider(&spelling, strsep(&rest, "|"));
    struct suggestion suggestion = did_you_mean(&spelling);
    free(copy);
    return suggestion;
}

const char *usual_choice(const char *word) {
    const char *ours = our_word(choice_synonyms, word);
    return ours ? ours : word;
}
