#include "analyze/cli/options/moments.h"

#include "analyze/support/spelling.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <string.h>

#define MARK_PREFIX "mark:"
#define LAST_OCCURRENCE UINT64_MAX

// One way to read the text: the occurrence of that number, from 1, or else the last.
struct mark_query {
    const char *name; // NULL if the text cannot be read this way
    uint64_t number;
    uint64_t seen;
    struct moment found;
};

struct mark_search {
    struct mark_query queries[3]; // the first that matches wins
    bool has_marks;
    struct suggestion suggestion; // the first mark that is like the text
};

static void match_mark(void *context, const struct mark *mark) {
    struct mark_search *search = context;
    search->has_marks = true;
    if (!search->suggestion.text[0]) {
        struct spelling spelling = {.typed = search->queries[0].name};
        spelling_consider(&spelling, mark->name);
        search->suggestion = did_you_mean(&spelling);
    }
    for (size_t i = 0; i < COUNT_OF(search->queries); i++) {
        struct mark_query *query = &search->queries[i];
        if (query->name && query->seen < query->number && strcmp(query->name, mark->name) == 0) {
            query->found = mark->at;
            query->seen++;
        }
    }
}

// The marks of all threads of the chosen processes count.
static bool search_marks(const struct analysis *analysis, struct mark_search *search,
                         struct error *error) {
    struct replay_options options = analysis->options;
    options.thread = options.pool = NULL;
    struct replay *replay = replay_create(analysis->trace, analysis->catalog, &options);
    replay_listen(replay, &(struct listener){.context = search, .on_mark = match_mark});
    bool done = replay_run(replay, error);
    replay_destroy(replay);
    return done;
}

static bool parse_occurrence(const char *text, uint64_t *number) {
    *number = LAST_OCCURRENCE;
    return strcmp(text, "last") == 0 || (parse_count(text, number) && *number > 0);
}

static bool parse_mark(const struct analysis *analysis, const char *option, const char *text,
                       struct moment *moment, struct error *error) {
    bool has_prefix = starts_with(text, MARK_PREFIX);
    const char *name = has_prefix ? text + strlen(MARK_PREFIX) : text, *hash = strrchr(name, '#');
    uint64_t number = 1;
    char *stem = hash && parse_occurrence(hash + 1, &number)
                     ? xasprintf("%.*s", (int)(hash - name), name)
                     : NULL;
    struct mark_search search = {.queries = {{.name = text, .number = 1},
                                             {.name = has_prefix ? name : NULL, .number = 1},
                                             {.name = stem, .number = number}}};
    bool done = search_marks(analysis, &search, error);
    free(stem);
    if (!done)
        return false;
    for (size_t i = 0; i < COUNT_OF(search.queries); i++) {
        const struct mark_query *query = &search.queries[i];
        if (!query->seen)
            continue;
        *moment = query->found;
        return query->seen == query->number || query->number == LAST_OCCURRENCE ||
               FAIL(error, "--%s %s: that mark occurs only %s time%s", option, text,
                    format_count(query->seen).text, plural(query->seen));
    }
    return FAIL(
        error, "--%s: '%s' is not a time such as 1.5s, peak, end or a mark of the trace%s%s",
        option, text, search.has_marks ? "; 'timeline' lists them" : "", search.suggestion.text);
}

static bool option_moment(const struct arguments *arguments, const char *name,
                          struct analysis *analysis, struct moment *moment, struct error *error) {
    const char *text = option_text(arguments, name);
    uint64_t time_ns;
    if (!text)
        return true;
    if (parse_duration(text, &time_ns)) {
        *moment = (struct moment){time_ns < MAX_TIME_NS ? time_ns : MAX_TIME_NS, 0};
        return true;
    }
    bool is_peak = strcmp(text, "peak") == 0;
    if (!is_peak && strcmp(text, "end") != 0)
        return parse_mark(analysis, name, text, moment, error);
    if (!analysis->result && !analysis_replay(analysis, NULL, 0, error))
        return false;
    // The end goes by time, so that the processes get to end.
    *moment =
        is_peak ? analysis->result->totals.peak : (struct moment){analysis->result->now.time_ns, 0};
    return true;
}

static const char *end_option(const struct arguments *arguments) {
    return option_given(arguments, "at") ? "at" : "to";
}

bool option_window(const struct arguments *arguments, struct analysis *analysis,
                   struct window *window, struct error *error) {
    *window = (struct window){.to.time_ns = UINT64_MAX};
    if (option_given(arguments, "at") && option_given(arguments, "to"))
        return FAIL(error, "--at and --to both say where to stop; give one of them");
    const char *end = option_text(arguments, end_option(arguments));
    bool runs_to_end = end && strcmp(end, "end") == 0;
    if (!option_moment(arguments, "from", analysis, &window->from, error) ||
        (!runs_to_end &&
         !option_moment(arguments, end_option(arguments), analysis, &window->to, error)))
        return false;
    if (window->from.time_ns > window->to.time_ns ||
        (window->to.event && window->from.event > window->to.event))
        return FAIL(error, "--from is later than --%s", end_option(arguments));
    return true;
}

bool apply_window(const struct arguments *arguments, struct analysis *analysis,
                  struct error *error) {
    struct window window;
    if (!option_window(arguments, analysis, &window, error))
        return false;
    analysis->options.from = window.from;
    analysis->options.to = window.to;
    analysis->options.has_to = window.to.time_ns != UINT64_MAX;
    return true;
}

bool has_window(const struct arguments *arguments) {
    return option_given(arguments, "from") || option_given(arguments, end_option(arguments));
}

bool check_window(const struct arguments *arguments, const struct analysis *analysis,
                  uint64_t from_ns, struct error *error) {
    uint64_t end_ns = analysis->result->now.time_ns;
    const char *late = NULL;
    if (from_ns > end_ns)
        late = "from";
    else if (option_given(arguments, "at") && analysis->options.has_to &&
             analysis->options.to.time_ns > end_ns)
        late = "at";
    return !late || FAIL(error, "--%s %s is after the trace's end, at %s", late,
                         option_text(arguments, late), format_duration(end_ns).text);
}

static char *describe_moment(const struct arguments *arguments, const char *name,
                             uint64_t time_ns) {
    const char *text = option_text(arguments, name);
    uint64_t typed_ns;
    if (!text)
        return xstrdup("");
    if (parse_duration(text, &typed_ns))
        return xasprintf(" %s %s", name, format_duration(time_ns).text);
    return xasprintf(" %s %s (%s)", name, text, format_duration(time_ns).text);
}

char *describe_window(const struct arguments *arguments, const struct analysis *analysis) {
    char *from = describe_moment(arguments, "from", analysis->options.from.time_ns);
    char *to = describe_moment(arguments, end_option(arguments), analysis->result->now.time_ns);
    char *text = xasprintf("%s%s", from, to);
    free(from);
    free(to);
    return text;
}

void json_window(struct json *json, const struct analysis *analysis) {
    json_uint(json, "from_ns", analysis->options.from.time_ns);
    json_uint(json, "to_ns", analysis->result->now.time_ns);
}
