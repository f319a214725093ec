#include "analyze/views/moments.h"

#include "analyze/support/units.h"

#include <string.h>

#define MARK_PREFIX "mark:"
#define LAST_OCCURRENCE UINT64_MAX

// The mark's occurrence of that number, from 1, or else its last; NULL if it has none. Only the
// chosen processes count.
static const struct mark *find_mark(const struct analysis *analysis, const char *name,
                                    uint64_t number, uint64_t *seen) {
    const struct catalog *catalog = analysis->catalog;
    uint32_t id = string_find(&catalog->names, name);
    const struct mark *found = NULL;
    *seen = 0;
    for (size_t i = 0; i < catalog->marks.count && *seen < number; i++) {
        const struct mark *mark = &catalog->marks.items[i];
        uint32_t process = catalog->threads.items[mark->thread].process;
        if (mark->name == id && analysis->result->processes[process].is_chosen) {
            found = mark;
            ++*seen;
        }
    }
    return found;
}

static bool parse_occurrence(const char *text, uint64_t *number) {
    *number = LAST_OCCURRENCE;
    return strcmp(text, "last") == 0 || (parse_count(text, number) && *number > 0);
}

static bool parse_mark(const struct analysis *analysis, const char *option, const char *text,
                       struct moment *moment, struct error *error) {
    uint64_t number = 1, seen;
    const char *name = text;
    const struct mark *mark = find_mark(analysis, name, number, &seen);
    if (!mark && strncmp(name, MARK_PREFIX, strlen(MARK_PREFIX)) == 0) {
        name += strlen(MARK_PREFIX);
        mark = find_mark(analysis, name, number, &seen);
    }
    const char *hash = strrchr(name, '#');
    if (!mark && hash && parse_occurrence(hash + 1, &number)) {
        char *stem = xasprintf("%.*s", (int)(hash - name), name);
        mark = find_mark(analysis, stem, number, &seen);
        free(stem);
    }
    if (!mark)
        return FAIL(error,
                    "--%s: '%s' is not a time such as 1.5s, peak, end or a mark of the trace%s",
                    option, text, analysis->catalog->marks.count ? "; 'timeline' lists them" : "");
    if (seen < number && number != LAST_OCCURRENCE)
        return FAIL(error, "--%s %s: that mark occurs only %s time%s", option, text,
                    format_count(seen).text, plural(seen));
    *moment = mark->at;
    return true;
}

bool option_moment(const struct arguments *arguments, const char *name, struct analysis *analysis,
                   struct moment *moment, struct error *error) {
    const char *text = option_text(arguments, name);
    uint64_t time_ns;
    if (!text)
        return true;
    if (parse_duration(text, &time_ns)) {
        *moment = (struct moment){time_ns < MAX_TIME_NS ? time_ns : MAX_TIME_NS, 0};
        return true;
    }
    if (!analysis->result && !analysis_replay(analysis, NULL, 0, error))
        return false;
    if (strcmp(text, "peak") == 0)
        *moment = analysis->result->totals.peak;
    else if (strcmp(text, "end") == 0) // by time, so that the processes get to end
        *moment = (struct moment){analysis->result->now.time_ns, 0};
    else
        return parse_mark(analysis, name, text, moment, error);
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
