#include "analyze/commands/record/span_options.h"

#include "analyze/model/patching/span_pattern.h"
#include "analyze/present/output/terminal.h"
#include "analyze/read/patching_reports.h"

#include <errno.h>

const struct option_spec span_options[] = {
    {"span", 0, OPTION_TEXT, "PATTERN",
     "make each call of a matching function a span; PATTERN@argN labels it with the C string in "
     "that argument; may be repeated"},
    {"debug-dir", 0, OPTION_TEXT, "DIR",
     "also look here for the debug files that name functions; may be repeated"},
    {0},
};

static void add_to_variable(const char *name, char separator, const char *value, bool is_first) {
    char *list = is_first ? xstrdup(value) : xasprintf("%s%c%s", getenv(name), separator, value);
    setenv(name, list, 1);
    free(list);
}

bool set_span_variables(const struct arguments *arguments, struct error *error) {
    const char **patterns = option_texts(arguments, "span", NULL);
    const char **folders = option_texts(arguments, "debug-dir", NULL);
    bool is_right = true;
#ifndef __x86_64__
    if (*patterns)
        is_right = FAIL(error, "--span: functions can be patched only on x86-64");
#endif
    for (size_t i = 0; is_right && patterns[i]; i++) {
        span_patterns parsed = {0};
        is_right = span_patterns_parse(&parsed, patterns[i], error) &&
                   (parsed.count || FAIL(error, "--span needs the name of a function"));
        span_patterns_release(&parsed);
        add_to_variable("SPANTRACE_SPANS", PATTERN_SEPARATOR, patterns[i], i == 0);
    }
    for (size_t i = 0; is_right && folders[i]; i++) {
        char *folder = realpath(folders[i], NULL);
        if (folder)
            add_to_variable("SPANTRACE_DEBUG_DIRS", ':', folder, i == 0);
        else
            is_right = FAIL(error, "--debug-dir: %s: %s", folders[i], strerror(errno));
        free(folder);
    }
    char *analyzer = realpath("/proc/self/exe", NULL);
    if (analyzer)
        setenv("SPANTRACE_ANALYZER", analyzer, 1);
    free(analyzer);
    free(patterns);
    free(folders);
    return is_right;
}

void print_patching_warnings(const char *path) {
    struct error ignored;
    struct trace *trace = getenv("SPANTRACE_SPANS") ? trace_open(path, &ignored) : NULL;
    struct health health = {0};
    if (trace)
        warn_of_patching(trace, &health);
    for (size_t i = 0; i < health.warnings.count; i++)
        print_to_stderr("spananalyze: warning: %s", health.warnings.items[i].text);
    health_release(&health);
    trace_close(trace);
}
