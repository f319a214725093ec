#include "analyze/cli/options/recording.h"

#include "analyze/model/patching/span_pattern.h"
#include "analyze/present/output/terminal.h"
#include "analyze/read/patching_reports.h"
#include "collector/format/ring.h"

#include <inttypes.h>

#include <errno.h>

const struct option_spec recording_options[] = {
    {"output", 'o', OPTION_TEXT, "FILE",
     "the trace, in place of trace.zst; %p becomes the pid, %e the program's name and %t the time"},
    {"sample", 0, OPTION_SIZE, "SIZE", "record a sample of the heap, one block in so many bytes"},
    {"cpu", 0, OPTION_POSITIVE, "HZ",
     "also sample the stacks of running threads, so often a second"},
    {"max-size", 0, OPTION_SIZE, "SIZE", "stop recording when the trace is this large"},
    {"keep", 0, OPTION_SIZE, "SIZE", "stay under this size by dropping the oldest events"},
    {"metrics", 0, OPTION_TEXT, "LIST", "also measure these for each span, as SPANTRACE_METRICS"},
    {"function-depth", 0, OPTION_NUMBER, "N",
     "levels of -finstrument-functions calls that become spans"},
    {"scan", 0, OPTION_CHOICE, "off|auto|all",
     "which processes are scanned for pointers as they exit"},
    {0},
};

// First one for each of `recording_options`.
const char *const recording_variables[] = {"SPANTRACE_OUTPUT",
                                           "SPANTRACE_SAMPLE",
                                           "SPANTRACE_CPU",
                                           "SPANTRACE_MAX_SIZE",
                                           "SPANTRACE_KEEP",
                                           "SPANTRACE_METRICS",
                                           "SPANTRACE_FUNCTION_DEPTH",
                                           "SPANTRACE_SCAN",
                                           "SPANTRACE_SPANS",
                                           "SPANTRACE_DEBUG_DIRS",
                                           "SPANTRACE_ANALYZER",
                                           "SPANTRACE_SAMPLE_SEED",
                                           NULL};

static void set_variables(const struct arguments *arguments) {
    for (size_t i = 0; recording_options[i].name; i++) {
        const struct option_spec *option = &recording_options[i];
        if (!option_given(arguments, option->name))
            continue;
        char *number = xasprintf("%" PRIu64, option_number(arguments, option->name, 0));
        bool is_text = option->kind == OPTION_TEXT || option->kind == OPTION_CHOICE;
        setenv(recording_variables[i], is_text ? option_text(arguments, option->name) : number, 1);
        free(number);
    }
    unsetenv("SPANTRACE_SESSION"); // or the command would join the trace of whatever started us
}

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

static bool set_span_variables(const struct arguments *arguments, struct error *error) {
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

bool set_recording_variables(const struct arguments *arguments, struct error *error) {
    uint64_t keep_bytes = option_number(arguments, "keep", 0);
    if (option_number(arguments, "cpu", 0) > MAX_CPU_HZ)
        return FAIL(error, "--cpu takes at most %d samples a second", MAX_CPU_HZ);
    if (keep_bytes && (keep_bytes < MIN_KEEP_BYTES || keep_bytes > MAX_KEEP_BYTES))
        return FAIL(error, "--keep takes a size from 2M to 64T");
    set_variables(arguments);
    return set_span_variables(arguments, error);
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
