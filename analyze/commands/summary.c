// `summary`: the totals, the pools and the tree of processes.
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/present/totals.h"

enum { BRIEF_PROCESS_ROWS = 100 };

static void write_json(const struct analysis *analysis) {
    struct json *json = json_begin_view(&analysis->health);
    json_summary(json, analysis);
    json_begin_object(json, "tracer");
    json_uint(json, "time_ns", analysis->result->tracer_ns);
    json_uint(json, "longest_flush_ns", analysis->result->longest_flush_ns);
    json_end_object(json);
    json_end_view(json);
}

static int run(const struct arguments *arguments, struct error *error) {
    struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
    struct resident_gaps gaps = {.analysis = analysis};
    bool done = analysis && BUILD_MODELS(analysis, error, resident_gaps_model(&gaps));
    free(gaps.processes.items);
    if (done && option_given(arguments, "json")) {
        write_json(analysis);
    } else if (done) {
        print_health(&analysis->health);
        print_summary(analysis, option_given(arguments, "all") ? UINT64_MAX : BRIEF_PROCESS_ROWS);
    }
    analysis_close(analysis);
    return done ? STATUS_DONE : STATUS_FAILED;
}

static const struct option_spec options[] = {
    {"all", 0, OPTION_FLAG, NULL, "list every process, not just the 100 with the greatest peaks"},
    {0},
};

const struct command summary_command = {
    .name = "summary",
    .summary = "give the totals, and each process with how it ended",
    .operands = "TRACE",
    .options = {options, window_options, trace_options, json_options},
    .examples = {{"summary trace.zst", "the totals and the tree of processes"},
                 {"summary --pid 4242 --json trace.zst", "one process, for a script"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
