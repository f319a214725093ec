// What every view of a trace shares: the options that choose a part of it and find its symbols, and
// the health that it reports first.
//
//   struct analysis *analysis = open_trace(arguments, arguments->files.items[0], error);
//   if (analysis && analysis_replay(analysis, &listener, 1, error)) {
//       print_health(analysis);
//       ...
//   }
//   analysis_close(analysis);
#ifndef ANALYZE_CLI_OPTIONS_TRACE_OPTIONS_H
#define ANALYZE_CLI_OPTIONS_TRACE_OPTIONS_H

#include "analyze/cli/command.h"
#include "analyze/cli/options/moments.h"
#include "analyze/model/naming/blame.h"
#include "analyze/present/caveats.h"

// --pid, --thread, --pool, --functions, --sysroot, --debug-dir
extern const struct option_spec trace_options[];
// --skip
extern const struct option_spec blame_options[];

// Applies `trace_options`. Its replays show their progress.
struct analysis *open_trace(const struct arguments *arguments, const char *path,
                            struct error *error);
// Applies `blame_options`.
struct blame *open_blame(const struct arguments *arguments, struct analysis *analysis);

// These three come after the last replay. The first adds to `caveats`.
void collect_caveats(const struct analysis *analysis, struct caveats *caveats);
void print_health(const struct analysis *analysis);
// json_begin_view with the trace's caveats; json_end_view closes it.
struct json *json_begin_trace_view(const struct analysis *analysis);

#endif
