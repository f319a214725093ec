// What `check`, `diff` and `stats` share: their options for limits, noise and the format, showing
// how the limits fared, and the exit status.
#ifndef ANALYZE_CLI_OPTIONS_LIMITS_H
#define ANALYZE_CLI_OPTIONS_LIMITS_H

#include "analyze/cli/command.h"
#include "analyze/model/diff/changes.h"
#include "analyze/model/limits/ruling.h"
#include "analyze/present/output/json.h"

// --allow-incomplete, --format
extern const struct option_spec limit_options[];
// --max-growth, --drift, --ignore-noise
extern const struct option_spec growth_options[];

enum output_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_MARKDOWN
}; // in the order of --format's words

// Set `arguments`, and leave the rest zero.
struct limits {
    const struct arguments *arguments;
    enum output_format format;
    struct run_pair pair;
    ARRAY(struct ruling) all;
};

// Reads the format, and the noise's options into `pair`.
bool limits_open(struct limits *limits, struct error *error);
// Adds a limit for each value of the option, which `prefix` is put before.
bool limits_read(struct limits *limits, const char *option, const char *prefix,
                 const struct limit_context *context, struct error *error);
void limits_release(struct limits *limits);

bool limits_need_instances(const struct limits *limits);
struct stats_options limits_stats_options(const struct limits *limits);
// After `pair` has been filled in and matched.
void limits_judge(struct limits *limits);

void print_limits(const struct limits *limits);
// `changes` is NULL without an old run.
void print_limits_as_markdown(const struct limits *limits, const struct health *health,
                              const struct changes *changes);
// The members `passed`, `limits` and, with an old run, `machine`. `write_more` may be NULL, or add
// to each limit's object.
void json_limits(struct json *json, const struct limits *limits,
                 void (*write_more)(void *context, struct json *json, const struct ruling *ruling),
                 void *context);
// Names the first offender in `error`, so that a log of standard error alone tells it.
enum exit_status limits_status(const struct limits *limits, struct error *error);

#endif
