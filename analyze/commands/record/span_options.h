// The options of `record` that choose functions to patch.
#ifndef ANALYZE_COMMANDS_RECORD_SPAN_OPTIONS_H
#define ANALYZE_COMMANDS_RECORD_SPAN_OPTIONS_H

#include "analyze/cli/command.h"

extern const struct option_spec span_options[];

// Passes them on to the recorder. False if one is wrong.
bool set_span_variables(const struct arguments *arguments, struct error *error);
// After the run: what matched nothing, and what was left alone.
void print_patching_warnings(const char *path);

#endif
