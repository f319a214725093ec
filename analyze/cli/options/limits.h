// What `check` and `diff` share: reading limits from options, showing how they fared, and the exit
// status.
#ifndef ANALYZE_CLI_OPTIONS_LIMITS_H
#define ANALYZE_CLI_OPTIONS_LIMITS_H

#include "analyze/cli/command.h"
#include "analyze/model/limits/limit.h"
#include "analyze/present/output/json.h"

// --allow-incomplete
extern const struct option_spec limit_options[];

// All zero is none.
struct limits {
    ARRAY(struct limit) all;
};

// Adds a limit for each value of the option, which `prefix` is put before.
bool limits_read(struct limits *limits, const struct arguments *arguments, const char *option,
                 const char *prefix, bool is_growth, struct error *error);
void limits_release(struct limits *limits);

// Judges each. On an incomplete trace none holds, unless the user allows it.
void limits_judge(struct limits *limits, const struct arguments *arguments,
                  const struct cost_tree *old_tree, const struct cost_tree *tree);

void print_limits(const struct limits *limits);
// The members of a limit's object.
void json_limit(struct json *json, const struct limit *limit);
bool limits_hold(const struct limits *limits);
// Names the first offender in `error`, so that a log of standard error alone tells it.
enum exit_status limits_status(const struct limits *limits, struct error *error);

#endif
