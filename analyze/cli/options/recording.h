// The options of `record` and `attach`, which reach the recorder as variables.
#ifndef ANALYZE_CLI_OPTIONS_RECORDING_H
#define ANALYZE_CLI_OPTIONS_RECORDING_H

#include "analyze/cli/command.h"

extern const struct option_spec recording_options[];
// --span, --debug-dir
extern const struct option_spec span_options[];
// The names of all those variables, ended by NULL.
extern const char *const recording_variables[];

// Sets them in our own environment. False if an option is wrong.
bool set_recording_variables(const struct arguments *arguments, struct error *error);
// After the run: what matched nothing, and what was left alone.
void print_patching_warnings(const char *path);

#endif
