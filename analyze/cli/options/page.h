// The options of the commands that make the HTML page.
#ifndef ANALYZE_CLI_OPTIONS_PAGE_H
#define ANALYZE_CLI_OPTIONS_PAGE_H

#include "analyze/cli/options/trace_options.h"
#include "analyze/present/page/report.h"

// --baseline, --frames
extern const struct option_spec page_options[];

struct page_inputs {
    struct report_input trace;
    struct report_input baseline; // without --baseline, its analysis is NULL
};

// Close them even if this fails.
bool open_page_inputs(struct page_inputs *inputs, const struct arguments *arguments,
                      struct error *error);
void close_page_inputs(struct page_inputs *inputs);
// Sets up the blame, which holds ids of the analysis's catalog.
void read_stacks_anew(struct report_input *input, const struct arguments *arguments);

#endif
