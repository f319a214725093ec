// The options that name a moment of a trace, for every view that takes one.
#ifndef ANALYZE_CLI_OPTIONS_MOMENTS_H
#define ANALYZE_CLI_OPTIONS_MOMENTS_H

#include "analyze/cli/command.h"
#include "analyze/model/analysis.h"
#include "analyze/present/output/json.h"

// For help texts.
#define MOMENT_FORMS "a time such as 1.5s, -10m or 15:09, peak, end or a mark"

// --from and --to, for keep_window
extern const struct option_spec window_options[];

struct window {
    struct moment from;
    struct moment to; // its time is UINT64_MAX if it has no end
};

// Reads --from, and --to or --at. Each takes "1.5s", "-10m", "15:09", "peak", "end", or a mark:
// "NAME" is its first occurrence, "NAME#3" its third and "NAME#last" its last, and "mark:NAME" is a
// mark whatever it is called. All but a plain time cost a replay, so call it before the analysis's
// `from` or `to` is set.
bool option_window(const struct arguments *arguments, struct analysis *analysis,
                   struct window *window, struct error *error);
// The same, and the analysis's next replays keep to the window.
bool apply_window(const struct arguments *arguments, struct analysis *analysis,
                  struct error *error);
// For `window_options`: the rest of the trace is dropped unread, so older blocks are unknown.
bool keep_window(const struct arguments *arguments, struct analysis *analysis, struct error *error);
bool has_window(const struct arguments *arguments);

// These three follow a replay. The first fails if the window starts after the trace has ended.
bool check_window(const struct arguments *arguments, const struct analysis *analysis,
                  uint64_t from_ns, struct error *error);
// " from warm (1.20 s) to 3.00 s", " at peak (2.10 s)" or "". The caller frees it.
char *describe_window(const struct arguments *arguments, const struct analysis *analysis);
// `from_ns` and `to_ns`.
void json_window(struct json *json, const struct analysis *analysis);

#endif
