// spananalyze cachegrind: instructions and cache misses by function, from valgrind's simulation.
#include "analyze/cli/command.h"
#include "analyze/commands/cachegrind/report.h"
#include "analyze/commands/cachegrind/valgrind.h"
#include "analyze/present/output/output_file.h"
#include "analyze/support/child.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_TOP = 20 };

static const struct option_spec cachegrind_options[] = {
    {"sort", 0, OPTION_TEXT, "EVENT",
     "Ir (the default), I1mr, ILmr, Dr, D1mr, DLmr, Dw, D1mw, DLmw, or another of the file's"},
    {"top", 0, OPTION_POSITIVE, "N", "show this many functions (20; with --json, all)"},
    {"output", 'o', OPTION_TEXT, "FILE", "with a command: keep cachegrind's own output"},
    {0},
};

static bool read_file(const char *path, struct cache_profile *profile, struct error *error) {
    FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!in)
        return FAIL(error, "cannot open %s: %s", path, strerror(errno));
    bool is_read = cache_profile_read(profile, in, path, error);
    fclose(in);
    return is_read;
}

static bool keep_output(FILE *in, struct output_file *kept, struct error *error) {
    char buffer[BUFSIZ];
    rewind(in);
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, in));)
        fwrite(buffer, 1, size, kept->stream);
    return output_file_commit(kept, error);
}

// If the command failed it sets `error` and is still true: there are counts to show.
static bool measure(const struct arguments *arguments, struct cache_profile *profile,
                    struct health *health, struct error *error) {
    const char *keep_path = option_text(arguments, "output");
    struct output_file kept;
    if (keep_path &&
        !output_file_open(&kept, keep_path, (const char *const *)arguments->program, 1, error))
        return false;
    struct cachegrind_run run;
    int program_output = option_given(arguments, "json") ? STDERR_FILENO : STDOUT_FILENO;
    bool is_read = run_cachegrind(arguments->program, program_output, &run, error) &&
                   cache_profile_read(profile, run.output, "valgrind's output", error);
    if (keep_path && is_read)
        is_read = keep_output(run.output, &kept, error);
    else if (keep_path)
        output_file_discard(&kept);
    if (run.output)
        fclose(run.output);
    if (!is_read)
        return false;

    if (run.other_processes)
        health_warn(health, HEALTH_NOTE, "the counts leave out %zu child process%s",
                    run.other_processes, run.other_processes == 1 ? "" : "es");
    if (run.wait_status) {
        char *ending = describe_wait_status(run.wait_status);
        error_set(error, "the command failed: %s %s", arguments->program[0], ending);
        health_warn(health, HEALTH_INCOMPLETE, "the command %s; the counts are up to that point",
                    ending);
        free(ending);
    }
    return true;
}

static bool reject_sort(const struct cache_profile *profile, const char *sort,
                        struct error *error) {
    char events[256] = "";
    for (size_t i = 0, used = 0; i < profile->event_count && used < sizeof events; i++)
        used += (size_t)snprintf(events + used, sizeof events - used, " %s", profile->events[i]);
    return FAIL(error, "cannot sort by '%s': the events are%s", sort, events);
}

static bool show(const struct arguments *arguments, struct cache_profile *profile,
                 struct health *health, struct error *error) {
    const char *sort = option_text(arguments, "sort");
    uint32_t sort_event = sort ? cache_profile_event(profile, sort) : 0;
    if (sort_event == NO_ID)
        return reject_sort(profile, sort, error);
    cache_profile_sort(profile, sort_event);
    if (!cache_miss_rate(profile, profile->totals, MISS_D1).is_known)
        health_warn(health, HEALTH_NOTE,
                    "the caches were not simulated: run valgrind with --cache-sim=yes");
    if (option_given(arguments, "json"))
        print_cache_json(profile, health, option_number(arguments, "top", UINT64_MAX));
    else
        print_cache_text(profile, health, sort_event, option_number(arguments, "top", DEFAULT_TOP));
    return true;
}

static bool load(const struct arguments *arguments, struct cache_profile *profile,
                 struct health *health, struct error *error) {
    if (arguments->program && !arguments->files.count)
        return measure(arguments, profile, health, error);
    if (arguments->program || !arguments->files.count)
        return FAIL(error, "name either cachegrind's output file or, after --, a command to run");
    if (option_given(arguments, "output"))
        return FAIL(error, "--output applies only when a command is run");
    return read_file(arguments->files.items[0], profile, error);
}

static int run_cachegrind_command(const struct arguments *arguments, struct error *error) {
    struct cache_profile profile = {0};
    struct health health = {0};
    bool is_shown =
        load(arguments, &profile, &health, error) && show(arguments, &profile, &health, error);
    int status = is_shown && !health.incomplete ? STATUS_DONE : STATUS_FAILED;
    health_release(&health);
    cache_profile_release(&profile);
    return status;
}

const struct command cachegrind_command = {
    .name = "cachegrind",
    .summary = "instructions and cache misses by function, from valgrind",
    .operands = "FILE | -- COMMAND...",
    .description = "Reads the output of valgrind's cachegrind, or runs a command under it. With "
                   "--json the command's own output goes to standard error.",
    .options = {cachegrind_options, json_options},
    .examples = {{"cachegrind -- ./app input.txt", "run a command and rank its functions"},
                 {"cachegrind --sort D1mr cachegrind.out.1234", "who misses the data cache"}},
    .max_files = 1,
    .runs_program = true,
    .run = run_cachegrind_command,
};
