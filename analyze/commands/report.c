// `report`: one HTML file that opens offline.
#include "analyze/cli/options/page.h"
#include "analyze/present/output/output_file.h"
#include "analyze/present/page/page.h"

enum { USUAL_PROCESS_LIMIT = 12 };

static const struct option_spec report_options[] = {
    {"processes", 0, OPTION_NUMBER, "N",
     "how many processes can be chosen in the page (default: 12)"},
    {"source", 0, OPTION_FLAG, NULL, "embed the lines of source code around each site"},
    {0},
};

static bool write_data(FILE *out, struct report *report, struct error *error) {
    struct json *json = json_open_for_html(out);
    report_begin(report);
    json_begin_object(json, NULL);
    bool is_written = report_finish(report, error) && json_report(json, report, error);
    json_end_object(json);
    json_close(json);
    report_release(report);
    return is_written;
}

static bool write_page(const struct arguments *arguments, struct page_inputs *inputs,
                       struct error *error) {
    const char *output = option_text(arguments, "output");
    const char *paths[] = {arguments->files.items[0], option_text(arguments, "baseline")};
    struct report report = {IN_FILE, &inputs->trace, paths[1] ? &inputs->baseline : NULL,
                            .process_limit =
                                option_number(arguments, "processes", USUAL_PROCESS_LIMIT)};
    inputs->trace.shows_source = option_given(arguments, "source");
    struct output_file file;
    if (!output_file_open(&file, output ? output : "report.html", paths, paths[1] ? 2 : 1, error))
        return false;
    page_begin(file.stream, false);
    if (!write_data(file.stream, &report, error)) {
        output_file_discard(&file);
        return false;
    }
    page_end(file.stream);
    if (!output_file_commit(&file, error))
        return false;
    health_merge(&inputs->trace.health, &inputs->baseline.health, "in the baseline, ");
    print_health_to_stderr(&inputs->trace.health);
    if (!output)
        puts("Wrote report.html");
    return true;
}

static int run(const struct arguments *arguments, struct error *error) {
    struct page_inputs inputs;
    bool done =
        open_page_inputs(&inputs, arguments, error) && write_page(arguments, &inputs, error);
    close_page_inputs(&inputs);
    return done ? STATUS_DONE : STATUS_FAILED;
}

const struct command report_command = {
    .name = "report",
    .summary = "write one HTML page with the leaks, the heap over time and flame graphs",
    .operands = "TRACE",
    .description = "The page opens offline, and can be attached to a bug report. Without -o it is "
                   "report.html.",
    .options = {output_options, page_options, report_options, window_options, blame_options,
                trace_options},
    .examples = {{"report trace.zst -o report.html", "a page to open in a browser"},
                 {"report --baseline old.zst new.zst -o change.html", "what changed between runs"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
