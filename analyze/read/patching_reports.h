// What the recorder has said about the functions that it was to patch, over all processes.
#ifndef ANALYZE_READ_PATCHING_REPORTS_H
#define ANALYZE_READ_PATCHING_REPORTS_H

#include "analyze/read/trace.h"
#include "analyze/support/string_table.h"
#include "collector/format/patching.h"

struct patching_report {
    enum patch_report kind;
    uint64_t count;
    const char *subject;
    const char *detail;
};

struct patching_reports {
    ARRAY(struct patching_report) all; // each once: by kind, then by detail
    struct string_table texts;
};

void read_patching_reports(const struct trace *trace, struct patching_reports *reports);
void release_patching_reports(struct patching_reports *reports);
void warn_of_patching(const struct trace *trace, struct health *health);
void warn_of_unmatched_pattern(struct health *health, const char *pattern, const char *const *near,
                               size_t near_count);

#endif
