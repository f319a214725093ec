// spananalyze export: a trace as a file for another viewer.
#include "analyze/cli/options/moments.h"
#include "analyze/cli/options/trace_options.h"
#include "analyze/commands/export/export.h"
#include "analyze/commands/export/gzip_stream.h"
#include "analyze/present/output/output_file.h"

#include <string.h>

#define FORMATS(X)                                                                                 \
    X(firefox)                                                                                     \
    X(chrome)                                                                                      \
    X(pprof)                                                                                       \
    X(folded)                                                                                      \
    X(callgrind)

#define DECLARE(name) extern const struct export_format name##_format;
FORMATS(DECLARE)

#define ADDRESS(name) &name##_format,
static const struct export_format *const formats[] = {FORMATS(ADDRESS)};

#define CHOICE(name) "|" #name
#define FORMAT_CHOICES (&(FORMATS(CHOICE))[1])

static const struct option_spec export_options[] = {
    {"format", 0, OPTION_CHOICE, FORMAT_CHOICES, "what to write"},
    {"metric", 0, OPTION_TEXT, "METRIC", "for folded, one of " METRIC_ALIASES},
    {"by", 0, OPTION_CHOICE, "span|stack|both", "for folded, what the stacks are made of"},
    {"from", 0, OPTION_TEXT, "TIME", "leave out what came before " MOMENT_FORMS},
    {"to", 0, OPTION_TEXT, "TIME", "stop then, as if the trace ended"},
    {"max-events", 0, OPTION_POSITIVE, "N",
     "for firefox, chrome and folded, merge events or lines beyond N; the totals stay"},
    {0},
};

static bool read_settings(const struct arguments *arguments, const struct export_format *format,
                          struct export_job *job, struct error *error) {
    const char *name = option_text(arguments, "format");
    const char *metric = option_text(arguments, "metric");
    job->has_metric = metric != NULL;
    job->has_kind = option_given(arguments, "by");
    job->kind = (enum tree_kind)option_number(arguments, "by", BY_SPAN);
    job->max_events = option_number(arguments, "max-events", format->default_max_events);
    if ((job->has_metric || job->has_kind) && !format->has_one_metric)
        return FAIL(error, "--%s does not apply to %s", metric ? "metric" : "by", name);
    if (job->max_events && !format->default_max_events)
        return FAIL(error, "--max-events does not apply to %s, which is never reduced", name);
    if (job->max_events > INT32_MAX)
        return FAIL(error, "--max-events: the most is %d", INT32_MAX);
    if (metric && !metric_named(metric, &job->metric))
        return FAIL(error, "--metric: '%s' is not one of " METRIC_ALIASES, metric);
    return true;
}

static bool write_to(const struct output_file *file, const char *path,
                     const struct export_format *format, struct export_job job,
                     struct error *error) {
    const char *suffix = strrchr(path, '.');
    bool is_gzipped = format->is_always_gzipped || (suffix && strcmp(suffix, ".gz") == 0);
    if (is_gzipped && file->is_terminal)
        return FAIL(error, "will not write compressed data to a terminal");
    job.out = is_gzipped ? gzip_stream_open(file->stream) : file->stream;
    struct cost_table table = {0};
    bool is_written = format->write ? format->write(&job, error)
                                    : BUILD_MODELS(job.analysis, error, cost_table_model(&table));
    if (is_written && format->write_costs)
        format->write_costs(&job, &table);
    cost_table_release(&table);
    if (is_gzipped)
        fclose(job.out);
    return is_written;
}

static bool export_trace(const struct arguments *arguments, struct export_job *job,
                         struct error *error) {
    const char *path = option_text(arguments, "output");
    if (!option_given(arguments, "format"))
        return FAIL(error, "export needs --format %s", FORMAT_CHOICES);
    if (!path)
        return FAIL(error, "export needs -o FILE, or -o - for standard output");
    const struct export_format *format = formats[option_number(arguments, "format", 0)];
    if (!read_settings(arguments, format, job, error))
        return false;
    job->analysis = open_trace(arguments, arguments->files.items[0], error);
    struct output_file file;
    if (!job->analysis || !output_file_open(&file, path, arguments->files.items, 1, error))
        return false;
    if (apply_window(arguments, job->analysis, error) &&
        write_to(&file, path, format, *job, error) &&
        check_window(arguments, job->analysis, job->analysis->options.from.time_ns, error))
        return output_file_commit(&file, error);
    output_file_discard(&file);
    return false;
}

static int run_export(const struct arguments *arguments, struct error *error) {
    struct export_job job = {0};
    bool is_done = export_trace(arguments, &job, error);
    if (is_done)
        print_health_to_stderr(&job.analysis->health);
    analysis_close(job.analysis);
    return is_done ? STATUS_DONE : STATUS_FAILED;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a file for another viewer",
    .operands = "TRACE",
    .description =
        "firefox is for the Firefox Profiler; chrome for Perfetto, Chrome's DevTools and "
        "speedscope; pprof for go tool pprof; folded for flamegraph.pl and speedscope; "
        "callgrind for KCachegrind and callgrind_annotate.\n"
        "A file whose name ends in .gz is compressed, and pprof always is.",
    .options = {export_options, output_options, trace_options},
    .examples =
        {
            {"export --format firefox -o profile.json.gz trace.zst",
             "spans, allocations and the heap over time"},
            {"export --format chrome --from 2s --to 3s -o second.json trace.zst",
             "each span of one second"},
            {"export --format pprof --to peak -o peak.pb.gz trace.zst",
             "a heap profile whose inuse_space is the peak"},
            {"export --format folded --by both --metric live -o live.folded trace.zst",
             "a flame graph of what was never freed"},
        },
    .min_files = 1,
    .max_files = 1,
    .run = run_export,
};
