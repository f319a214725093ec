// What an export format is. Each is one file that defines a `const struct export_format
// NAME_format`, and one line in the table of export_command.c. docs/reference/exports.md describes
// them.
#ifndef ANALYZE_COMMANDS_EXPORT_EXPORT_H
#define ANALYZE_COMMANDS_EXPORT_EXPORT_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/present/health.h"

#include <stdio.h>

struct export_job {
    struct analysis *analysis; // not replayed yet. A reduction adds a note to its health.
    FILE *out;                 // write errors stay in it, for whoever closes it
    uint64_t max_events;
    bool has_kind, has_metric; // whether --by and --metric were given
    enum tree_kind kind;
    enum metric metric;
};

struct export_format {
    bool (*write)(const struct export_job *job, struct error *error);
    uint64_t default_max_events; // 0 if it is never reduced
    bool has_one_metric;         // it takes --metric and --by
    bool is_always_gzipped;
};

// A copy of the health that says it all in warnings, for a format that has room only for sentences.
struct health written_warnings(const struct analysis *analysis);

#endif
