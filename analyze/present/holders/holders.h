// The holders of a heap in words, as a table and as JSON, for the holders view and the report.
#ifndef ANALYZE_PRESENT_HOLDERS_HOLDERS_H
#define ANALYZE_PRESENT_HOLDERS_HOLDERS_H

#include "analyze/model/costs/outline.h"
#include "analyze/model/scans/holders.h"
#include "analyze/present/output/json.h"

// These take finished holders. Each text is unescaped, and the caller frees it.
// "process 12 (app) at scan 2 (by spantrace_scan, 1.50 s), compared with scan 1 (...)"
char *holders_subject(const struct holders *holders);
// For holders without a tree: a sentence that says why, and what to do.
char *why_no_holders(const struct holders *holders);
// "before destructors"
const char *occasion_phrase(const struct trace_scan *scan);
// Adds a warning for each scan that was raced.
void warn_of_raced_scans(const struct holders *holders, struct health *health);

enum { MAX_HOLDER_NOTES = 6 };
// Sentences that explain those rows which are no variable or site. Returns how many there are.
size_t holder_notes(const struct holders *holders, const struct outline *outline,
                    char *notes[MAX_HOLDER_NOTES]);

void print_holders(const struct holders *holders, const struct outline *outline);
// A table of the process's scans, by the numbers that --scan takes.
void print_scans(const struct scan_choice *choice);
// Into an open object. Without a tree, the outline is empty.
void json_holders(struct json *json, const struct holders *holders, const struct outline *outline);

#endif
