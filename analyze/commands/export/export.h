// What an export format is. Each is one file that defines a `const struct export_format
// NAME_format`, and one line in the table of export_command.c. docs/reference/exports.md describes
// them.
#ifndef ANALYZE_COMMANDS_EXPORT_EXPORT_H
#define ANALYZE_COMMANDS_EXPORT_EXPORT_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/present/health.h"

#include <stdio.h>

struct export_job {
    struct analysis *analysis; // a reduction adds a note to its health.
    FILE *out;                 // write errors stay in it, for whoever closes it
    uint64_t max_events;
    bool has_kind, has_metric; // whether --by and --metric were given
    enum tree_kind kind;
    enum metric metric;
};

struct export_format {
    // A format has one of these two. The first replays the trace itself; the second gets its costs.
    bool (*write)(const struct export_job *job, struct error *error);
    void (*write_costs)(const struct export_job *job, const struct cost_table *table);
    uint64_t default_max_events; // 0 if it is never reduced
    bool has_one_metric;         // it takes --metric and --by
    bool is_always_gzipped;
};

// For a format that has room only for sentences: each of them in turn, and then NULL.
static inline const char *written_warning(const struct health *health, size_t index) {
    if (index < health->warnings.count)
        return health->warnings.items[index].text;
    return index == health->warnings.count && health->sample_interval_bytes
               ? "the trace was sampled, so heap numbers are estimates"
               : NULL;
}

#endif
