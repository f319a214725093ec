#include "analyze/cli/options/limits.h"

#include "analyze/present/limits/pull_request.h"
#include "analyze/present/limits/rulings.h"
#include "analyze/present/limits/words.h"
#include "analyze/present/output/terminal.h"

enum { BRIEF_CHANGES = 15 };

const struct option_spec limit_options[] = {
    {"allow-incomplete", 0, OPTION_FLAG, NULL, "let limits pass on an incomplete trace"},
    {"format", 0, OPTION_CHOICE, "text|json|markdown",
     "markdown gives the limits and the changes alone, worst first, for a pull request"},
    {0},
};

const struct option_spec growth_options[] = {
    {"max-growth", 0, OPTION_TEXT, "LIMIT",
     "[PATH:][STATISTIC.]METRIC=VALUE: status 1 if it grew by more than VALUE, such as 0, 10% or "
     "20%+1ms. The path * is each span on its own; a statistic is total, self, mean, median, p90, "
     "p99, min or max. May be repeated"},
    {"drift", 0, OPTION_NUMBER, "PERCENT",
     "how much of a slowdown that most spans share may be put down to the machine (default: 50)"},
    {"ignore-noise", 0, OPTION_FLAG, NULL, "apply limits to the values as they were measured"},
    {0},
};

bool limits_open(struct limits *limits, struct error *error) {
    const struct arguments *arguments = limits->arguments;
    bool has_json = option_given(arguments, "json");
    limits->format = option_number(arguments, "format", has_json ? FORMAT_JSON : FORMAT_TEXT);
    limits->pair.drift = (double)option_number(arguments, "drift", DEFAULT_DRIFT_PERCENT) / 100;
    limits->pair.ignores_noise = option_given(arguments, "ignore-noise");
    if (limits->format == FORMAT_MARKDOWN &&
        (option_given(arguments, "sort") || option_given(arguments, "search")))
        return FAIL(error, "--format markdown shows every change, worst first; it takes no --%s",
                    option_given(arguments, "sort") ? "sort" : "search");
    return !has_json || limits->format == FORMAT_JSON ||
           FAIL(error, "--json and --format %s ask for different outputs",
                option_text(arguments, "format"));
}

bool limits_read(struct limits *limits, const char *option, const char *prefix,
                 const struct limit_context *context, struct error *error) {
    const char **values = option_texts(limits->arguments, option, NULL);
    bool is_valid = true;
    for (const char **value = values; *value && is_valid; value++) {
        char *text = xasprintf("%s%s", prefix, *value);
        struct ruling ruling = {0};
        is_valid = limit_parse(&ruling.limit, text, context, error);
        ARRAY_PUSH(&limits->all, ruling);
        free(text);
    }
    free(values);
    return is_valid;
}

void limits_release(struct limits *limits) {
    for (size_t i = 0; i < limits->all.count; i++)
        ruling_release(&limits->all.items[i]);
    free(limits->all.items);
    run_pair_release(&limits->pair);
}

bool limits_need_instances(const struct limits *limits) {
    for (size_t i = 0; i < limits->all.count; i++)
        if (limit_needs_instances(&limits->all.items[i].limit))
            return true;
    return false;
}

struct stats_options limits_stats_options(const struct limits *limits) {
    struct stats_options options = {0};
    for (size_t i = 0; i < limits->all.count; i++)
        options.keeps_latency |= limits->all.items[i].limit.quantity.metric == METRIC_LATENCY;
    return options;
}

static void note_idle_options(const struct limits *limits) {
    if (!limits->all.count) {
        option_is_idle(limits->arguments, "allow-incomplete", "has no effect without a limit");
        option_is_idle(limits->arguments, "ignore-noise", "has no effect without a limit");
    }
    bool compares_times = limits->pair.selection || limits->format == FORMAT_MARKDOWN;
    for (size_t i = 0; i < limits->all.count; i++) {
        uint32_t metric = limits->all.items[i].limit.quantity.metric;
        compares_times |= !metric_is_of_heap(metric) && metric != RUN_COUNT && metric != METRIC_CPU;
    }
    if (!compares_times)
        option_is_idle(limits->arguments, "drift", "has no effect without a limit on time");
}

void limits_judge(struct limits *limits) {
    note_idle_options(limits);
    for (size_t i = 0; i < limits->all.count; i++)
        ruling_make(&limits->all.items[i], &limits->pair,
                    option_given(limits->arguments, "allow-incomplete"));
}

static uint64_t shown_rows(const struct limits *limits, uint64_t brief) {
    return option_given(limits->arguments, "all") ? UINT64_MAX : brief;
}

void print_limits(const struct limits *limits) {
    bool shows_times = limits->pair.selection != NULL;
    for (size_t i = 0; i < limits->all.count; i++)
        shows_times |= limit_is_of_time(&limits->all.items[i].limit);
    char *machine = shows_times ? describe_machine(&limits->pair) : NULL;
    if (machine)
        print_paragraph(STYLE_WARNING, "%s", machine);
    free(machine);
    for (size_t i = 0; i < limits->all.count; i++)
        print_ruling(&limits->pair, &limits->all.items[i], shown_rows(limits, BRIEF_FINDINGS));
}

void print_limits_as_markdown(const struct limits *limits, const struct health *health,
                              const struct changes *changes) {
    print_pull_request(&(struct pull_request){
        &limits->pair, health, limits->all.items, limits->all.count, changes,
        shown_rows(limits, BRIEF_FINDINGS),
        option_number(limits->arguments, "top", shown_rows(limits, BRIEF_CHANGES))});
}

// The first that is exceeded, or else unchecked; NULL if all hold.
static const struct ruling *first_failure(const struct limits *limits, size_t *count) {
    const struct ruling *first = NULL;
    *count = 0;
    for (size_t i = 0; i < limits->all.count; i++) {
        const struct ruling *ruling = &limits->all.items[i];
        *count += ruling->outcome != LIMIT_HELD;
        if (ruling->outcome > (first ? first->outcome : LIMIT_HELD))
            first = ruling;
    }
    return first;
}

void json_limits(struct json *json, const struct limits *limits,
                 void (*write_more)(void *context, struct json *json, const struct ruling *ruling),
                 void *context) {
    size_t count;
    if (limits->pair.old)
        json_machine(json, &limits->pair);
    json_boolean(json, "passed", !first_failure(limits, &count));
    json_begin_array(json, "limits");
    for (size_t i = 0; i < limits->all.count; i++) {
        json_begin_object(json, NULL);
        json_ruling(json, &limits->pair, &limits->all.items[i]);
        if (write_more)
            write_more(context, json, &limits->all.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
}

enum exit_status limits_status(const struct limits *limits, struct error *error) {
    size_t count;
    const struct ruling *first = first_failure(limits, &count);
    if (!first)
        return STATUS_DONE;
    char *failure = describe_failure(&limits->pair, first);
    char *others = count > 1 ? xasprintf(" (and %zu more)", count - 1) : xstrdup("");
    error_set(error, "the limit '%s' %s%s", first->limit.text, failure, others);
    free(failure);
    free(others);
    return STATUS_LIMIT;
}
