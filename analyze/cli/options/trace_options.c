#include "analyze/cli/options/trace_options.h"

#include "analyze/cli/options/follow.h"
#include "analyze/present/output/progress.h"

#include <string.h>
#include <sys/stat.h>

const struct option_spec trace_options[] = {
    {"pid", 0, OPTION_POSITIVE, "PID", "only this process"},
    {"thread", 0, OPTION_TEXT, "TID|NAME", "only the threads with this id or name"},
    {"pool", 0, OPTION_TEXT, "NAME", "a pool, such as mmap, in place of the heap"},
    {"functions", 0, OPTION_TEXT, "PATTERN",
     "keep only the matching spans of -finstrument-functions; may be repeated"},
    {"sysroot", 0, OPTION_TEXT, "DIR", "look for the traced binaries under DIR"},
    {"debug-dir", 0, OPTION_TEXT, "DIR", "look for debug files in DIR; may be repeated"},
    {0},
};

const struct option_spec blame_options[] = {
    {"skip", 0, OPTION_TEXT, "PATTERN",
     "step over the frames of a matching function, file or module; may be repeated"},
    {"own", 0, OPTION_TEXT, "PATTERN",
     "count a matching function, file or module as your own code, though it is installed; may be "
     "repeated"},
    {0},
};

static void show_progress(uint64_t done, uint64_t total) {
    progress_update("reading the trace", done, total);
}

static void show_download(uint64_t done_bytes, uint64_t total_bytes) {
    progress_update("downloading debug information", done_bytes, total_bytes);
}

bool check_directories(const struct arguments *arguments, struct error *error) {
    for (size_t i = 0; i < arguments->options.count; i++) {
        const struct given_option *option = &arguments->options.items[i];
        const char *name = option->spec->name;
        struct stat status;
        if ((strcmp(name, "sysroot") == 0 || strcmp(name, "debug-dir") == 0) &&
            (stat(option->text, &status) != 0 || !S_ISDIR(status.st_mode)))
            return FAIL(error, "--%s: %s is not a directory", name, option->text);
    }
    return true;
}

static bool has_packed_symbols(const struct trace *trace) {
    for (size_t i = 0; i < trace->entries.count; i++)
        if (trace->entries.items[i].kind == ENTRY_SYMBOLS)
            return true;
    return false;
}

struct analysis *open_trace(const struct arguments *arguments, const char *path,
                            struct error *error) {
    uint64_t pid = option_number(arguments, "pid", 0);
    if (pid > UINT32_MAX) {
        error_set(error, "--pid: %s is not a process id", option_text(arguments, "pid"));
        return NULL;
    }
    if (!check_directories(arguments, error))
        return NULL;
    struct analysis_settings settings = {
        .replay = {.pid = (uint32_t)pid,
                   .thread = option_text(arguments, "thread"),
                   .pool = option_text(arguments, "pool"),
                   .on_progress = show_progress},
        .symbols = {.sysroot = option_text(arguments, "sysroot"), .on_download = show_download},
    };
    const char **debug_dirs =
        option_texts(arguments, "debug-dir", &settings.symbols.debug_dir_count);
    settings.symbols.debug_dirs = debug_dirs;
    settings.function_patterns = option_patterns(
        arguments, "functions", "matches no span of -finstrument-functions in this trace");
    struct analysis *analysis = analysis_open(path, &settings, error);
    free(debug_dirs);
    if (analysis && (!prepare_to_follow(arguments, analysis->trace, error) ||
                     !keep_window(arguments, analysis, error))) {
        analysis_close(analysis);
        return NULL;
    }
    if (analysis && arguments->files.count == 1 && !option_given(arguments, "baseline") &&
        has_packed_symbols(analysis->trace)) {
        option_is_idle(arguments, "sysroot", "has no effect: a packed trace holds its own names");
        option_is_idle(arguments, "debug-dir", "has no effect: a packed trace holds its own names");
    }
    return analysis;
}

struct blame *open_blame(const struct arguments *arguments, struct analysis *analysis) {
    return blame_create(
        analysis,
        option_patterns(arguments, "skip",
                        "has no effect: this view met no function, file or module for it to skip"),
        option_patterns(arguments, "own",
                        "has no effect: this view met no such function, file or module"));
}
