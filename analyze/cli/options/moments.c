#include "analyze/cli/options/moments.h"

#include "analyze/support/spelling.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <string.h>
#include <sys/param.h>

#define MARK_PREFIX "mark:"
#define LAST_OCCURRENCE UINT64_MAX

const struct option_spec window_options[] = {
    {"from", 0, OPTION_TEXT, "TIME", "as if recording began then: " MOMENT_FORMS},
    {"to", 0, OPTION_TEXT, "TIME", "as if the trace were read then"},
    {0},
};

static bool has_window_options(const struct arguments *arguments) {
    for (size_t i = 0; i < arguments->options.count; i++)
        if (arguments->options.items[i].spec == &window_options[0] ||
            arguments->options.items[i].spec == &window_options[1])
            return true;
    return false;
}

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
    return FAIL(error,
                "--%s: '%s' is not a time such as 1.5s, -10m or 15:09, peak, end or a mark of the "
                "trace%s%s",
                option, text, search.has_marks ? "; 'timeline' lists them" : "",
                search.suggestion.text);
}

// Without a day: for the start of a window the last such time in the trace, and for its end the
// first after `from_ns`, where that is given.
static bool parse_time_of_day(const struct trace *trace, const char *text, const uint64_t *from_ns,
                              int64_t *time_ns) {
    uint64_t near_ns = from_ns ? *from_ns : trace_last_event_ns(trace), date = 0;
    uint64_t near_date = trace_date_at(trace, near_ns);
    if (!parse_date(text, near_date, 0, &date))
        return false;
    uint64_t other = date;
    if (from_ns ? date < near_date : date > near_date)
        parse_date(text, near_date, from_ns ? 1 : -1, &other);
    // Out of the two, one that the trace lacks by less.
    int64_t same_day_ns = trace_time_of_date(trace, date),
            other_ns = trace_time_of_date(trace, other);
    int64_t start_ns = (int64_t)trace->start_ns, end_ns = (int64_t)trace_last_event_ns(trace);
    bool prefers_other = from_ns ? other_ns - end_ns < (int64_t)*from_ns - same_day_ns
                                 : start_ns - other_ns < same_day_ns - end_ns;
    *time_ns = prefers_other ? other_ns : same_day_ns;
    return true;
}

// The forms that need no replay. A time before the start of the run is negative.
static bool parse_time(const struct trace *trace, const char *text, const uint64_t *from_ns,
                       int64_t *time_ns) {
    uint64_t duration_ns = 0;
    if (!parse_duration(text + (*text == '-'), &duration_ns))
        return parse_time_of_day(trace, text, from_ns, time_ns);
    *time_ns = (int64_t)(duration_ns < MAX_TIME_NS ? duration_ns : MAX_TIME_NS);
    if (*text == '-')
        *time_ns = (int64_t)trace_last_event_ns(trace) - *time_ns;
    return true;
}

// Such a text was a mark's name before it was a time. A view that reads the whole trace anyway can
// afford to look.
static bool is_a_mark(const struct arguments *arguments, const struct analysis *analysis,
                      const char *text) {
    struct mark_search search = {.queries = {{.name = text, .number = 1}}};
    return !has_window_options(arguments) && !parse_duration(text, &(uint64_t){0}) &&
           search_marks(analysis, &search, &(struct error){0}) && search.queries[0].seen;
}

static bool option_moment(const struct arguments *arguments, const char *name,
                          struct analysis *analysis, const uint64_t *from_ns, struct moment *moment,
                          struct error *error) {
    const char *text = option_text(arguments, name);
    int64_t time_ns = 0;
    if (!text)
        return true;
    if (parse_time(analysis->trace, text, from_ns, &time_ns) &&
        !is_a_mark(arguments, analysis, text)) {
        *moment = (struct moment){time_ns > 0 ? MIN((uint64_t)time_ns, MAX_TIME_NS) : 0, 0};
        return strcmp(name, "from") == 0 || time_ns >= (int64_t)analysis->trace->start_ns ||
               FAIL(error, "--%s %s is before the trace's start, at %s", name, text,
                    format_date(analysis->trace->health.period.start_date).text);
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
    if (!option_moment(arguments, "from", analysis, NULL, &window->from, error) ||
        (!runs_to_end &&
         !option_moment(arguments, end_option(arguments), analysis,
                        option_given(arguments, "from") ? &window->from.time_ns : NULL, &window->to,
                        error)))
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

bool keep_window(const struct arguments *arguments, struct analysis *analysis,
                 struct error *error) {
    struct window window;
    if (!has_window_options(arguments))
        return true;
    if (!option_window(arguments, analysis, &window, error))
        return false;
    uint64_t end_ns = trace_last_event_ns(analysis->trace);
    if (window.from.time_ns > end_ns)
        return FAIL(error, "--from %s is after the trace's end, at %s (%s)",
                    option_text(arguments, "from"), format_duration(end_ns).text,
                    format_date(trace_date_at(analysis->trace, end_ns)).text);
    // The events that follow a mark can have its time.
    bool ends_at_mark = window.to.event && strcmp(option_text(arguments, "to"), "peak") != 0;
    analysis_keep_window(analysis, window.from.time_ns,
                         window.to.time_ns -
                             (ends_at_mark && window.to.time_ns > window.from.time_ns));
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
