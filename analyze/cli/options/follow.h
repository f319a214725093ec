// --follow: a view that is drawn again as the trace grows. One replay goes on through what is new.
// Models can be finished only once, so each picture is made by a forked copy of the analyzer.
#ifndef ANALYZE_CLI_OPTIONS_FOLLOW_H
#define ANALYZE_CLI_OPTIONS_FOLLOW_H

#include "analyze/cli/command.h"
#include "analyze/model/analysis.h"

extern const struct option_spec follow_options[];

// For a trace that has just been opened.
bool prepare_to_follow(const struct arguments *arguments, struct trace *trace, struct error *error);

struct view {
    const struct model *models;
    size_t model_count;
    void (*show)(void *context); // when the models are finished
    void *context;
};

// Builds the models and shows the view: once, or with --follow until the recording ends.
bool build_and_show(const struct arguments *arguments, struct analysis *analysis,
                    const struct view *view, struct error *error);

#endif
