// The options of every view of a trace: those that choose a part of it and find its symbols.
#ifndef ANALYZE_CLI_OPTIONS_TRACE_OPTIONS_H
#define ANALYZE_CLI_OPTIONS_TRACE_OPTIONS_H

#include "analyze/cli/command.h"
#include "analyze/cli/options/moments.h"
#include "analyze/model/naming/blame.h"
#include "analyze/present/health.h"

// --pid, --thread, --pool, --functions, --sysroot, --debug-dir
extern const struct option_spec trace_options[];
// --skip, --own
extern const struct option_spec blame_options[];

// Refuses a mistyped --sysroot or --debug-dir, which would otherwise only show as missing names.
bool check_directories(const struct arguments *arguments, struct error *error);
// Applies `trace_options`, `window_options` and `follow_options`. Its replays show their progress.
struct analysis *open_trace(const struct arguments *arguments, const char *path,
                            struct error *error);
// Applies `blame_options`.
struct blame *open_blame(const struct arguments *arguments, struct analysis *analysis);

#endif
