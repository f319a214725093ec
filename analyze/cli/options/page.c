#include "analyze/cli/options/page.h"

enum { OWN_FRAMES, ALL_FRAMES };

const struct option_spec page_options[] = {
    {"baseline", 0, OPTION_TEXT, "TRACE",
     "colour the flame graph and the table by change from TRACE"},
    {"frames", 0, OPTION_CHOICE, "own|all",
     "leave out the standard libraries' frames, or keep them (default: own)"},
    {0},
};

void read_stacks_anew(struct report_input *input, const struct arguments *arguments) {
    input->blame = open_blame(arguments, input->analysis);
    input->namer = (struct site_namer){input->analysis, .blame = input->blame};
    input->keeps_all_frames = option_number(arguments, "frames", OWN_FRAMES) == ALL_FRAMES;
}

static bool open_input(struct report_input *input, const struct arguments *arguments,
                       const char *path, struct error *error) {
    input->analysis = open_trace(arguments, path, error);
    if (input->analysis)
        read_stacks_anew(input, arguments);
    return input->analysis;
}

bool open_page_inputs(struct page_inputs *inputs, const struct arguments *arguments,
                      struct error *error) {
    const char *baseline = option_text(arguments, "baseline");
    *inputs = (struct page_inputs){0};
    if (baseline && option_given(arguments, "pid"))
        return FAIL(error,
                    "--pid cannot be used with --baseline: the two runs have different pids");
    return open_input(&inputs->trace, arguments, arguments->files.items[0], error) &&
           (!baseline || open_input(&inputs->baseline, arguments, baseline, error));
}

static void close_input(struct report_input *input) {
    health_release(&input->health);
    site_namer_release(&input->namer);
    blame_destroy(input->blame);
    analysis_close(input->analysis);
}

void close_page_inputs(struct page_inputs *inputs) {
    close_input(&inputs->trace);
    close_input(&inputs->baseline);
}
