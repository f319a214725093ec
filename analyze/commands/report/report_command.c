// `report`: one HTML file that opens offline.
#include "analyze/cli/options/trace_options.h"
#include "analyze/commands/report/page.h"
#include "analyze/commands/report/report.h"
#include "analyze/present/output/output_file.h"

enum { OWN_FRAMES, ALL_FRAMES };
enum { USUAL_PROCESS_LIMIT = 12 };

static const struct option_spec report_options[] = {
    {"baseline", 0, OPTION_TEXT, "TRACE",
     "colour the flame graph and the table by change from TRACE"},
    {"frames", 0, OPTION_CHOICE, "own|all",
     "leave out the standard libraries' frames, or keep them (default: own)"},
    {"processes", 0, OPTION_NUMBER, "N",
     "how many processes can be chosen in the page (default: 12)"},
    {0},
};

static bool open_input(struct report_input *input, const struct arguments *arguments,
                       const char *path, struct error *error) {
    input->analysis = open_trace(arguments, path, error);
    if (!input->analysis)
        return false;
    input->blame = open_blame(arguments, input->analysis);
    input->namer = (struct site_namer){input->analysis, .blame = input->blame};
    input->keeps_all_frames = option_number(arguments, "frames", OWN_FRAMES) == ALL_FRAMES;
    return true;
}

static void close_input(struct report_input *input) {
    health_release(&input->health);
    site_namer_release(&input->namer);
    blame_destroy(input->blame);
    analysis_close(input->analysis);
}

static bool write_page(const struct arguments *arguments, struct report_input *input,
                       struct report_input *baseline, struct error *error) {
    const char *output = option_text(arguments, "output");
    const char *paths[] = {arguments->files.items[0], option_text(arguments, "baseline")};
    struct output_file file;
    if (!output_file_open(&file, output ? output : "report.html", paths, baseline ? 2 : 1, error))
        return false;
    page_begin(file.stream);
    struct json *json = json_open_for_html(file.stream);
    size_t process_limit = option_number(arguments, "processes", USUAL_PROCESS_LIMIT);
    bool written = write_report_data(json, input, baseline, process_limit, error);
    json_close(json);
    if (!written) {
        output_file_discard(&file);
        return false;
    }
    page_end(file.stream);
    if (!output_file_commit(&file, error))
        return false;
    if (baseline)
        health_merge(&input->health, &baseline->health, "in the baseline, ");
    print_health_to_stderr(&input->health);
    if (!output)
        puts("Wrote report.html");
    return true;
}

static int run(const struct arguments *arguments, struct error *error) {
    const char *baseline_path = option_text(arguments, "baseline");
    if (baseline_path && option_given(arguments, "pid")) {
        error_set(error, "--pid cannot be used with --baseline: the two runs have different pids");
        return STATUS_FAILED;
    }
    struct report_input input = {0}, baseline = {0};
    bool done = open_input(&input, arguments, arguments->files.items[0], error) &&
                (!baseline_path || open_input(&baseline, arguments, baseline_path, error)) &&
                write_page(arguments, &input, baseline_path ? &baseline : NULL, error);
    close_input(&input);
    close_input(&baseline);
    return done ? STATUS_DONE : STATUS_FAILED;
}

const struct command report_command = {
    .name = "report",
    .summary = "write one HTML page with the leaks, the heap over time and flame graphs",
    .operands = "TRACE",
    .description = "The page opens offline, and can be attached to a bug report. Without -o it is "
                   "report.html.",
    .options = {output_options, report_options, window_options, blame_options, trace_options},
    .examples = {{"report trace.zst -o report.html", "a page to open in a browser"},
                 {"report --baseline old.zst new.zst -o change.html", "what changed between runs"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
