// `summary`: the totals, the pools and the tree of processes.
#include "analyze/cli/options/trace_options.h"
#include "analyze/model/heap_curve/resident_gap.h"
#include "analyze/present/totals.h"

enum { BRIEF_PROCESS_ROWS = 100 };

static void write_json(const struct analysis *analysis, uint64_t longest_flush_ns) {
    struct json *json = json_begin_view(&analysis->health);
    json_summary(json, analysis);
    json_begin_object(json, "tracer");
    json_uint(json, "time_ns", analysis->result->tracer_ns);
    json_uint(json, "longest_flush_ns", longest_flush_ns);
    json_end_object(json);
    json_end_view(json);
}

static void note_flush(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    (void)thread;
    uint64_t *longest_ns = context;
    if (end_ns - start_ns > *longest_ns)
        *longest_ns = end_ns - start_ns;
}

static int run(const struct arguments *arguments, struct error *error) {
    uint64_t longest_flush_ns = 0;
    struct model flushes = {.listener = {.context = &longest_flush_ns, .on_flush = note_flush}};
    struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
    struct resident_gaps gaps = {.analysis = analysis};
    bool done = analysis && BUILD_MODELS(analysis, error, flushes, resident_gaps_model(&gaps));
    free(gaps.processes.items);
    if (done && option_given(arguments, "json")) {
        write_json(analysis, longest_flush_ns);
    } else if (done) {
        print_health(&analysis->health);
        print_summary(analysis, longest_flush_ns,
                      option_given(arguments, "all") ? UINT64_MAX : BRIEF_PROCESS_ROWS);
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
    .options = {options, trace_options, json_options},
    .examples = {{"summary trace.zst", "the totals and the tree of processes"},
                 {"summary --pid 4242 --json trace.zst", "one process, for a script"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
