// What a reader must know before believing a view's numbers: the banner that opens every text view,
// and the same facts as the first keys of every JSON object.
#ifndef ANALYZE_PRESENT_CAVEATS_H
#define ANALYZE_PRESENT_CAVEATS_H

#include "analyze/present/output/json.h"
#include "analyze/support/memory.h"

#define SCHEMA_VERSION 1

// All zero is a complete, exact result.
struct caveats {
    bool incomplete;                // events may be missing
    ARRAY(char *) warnings;         // one line each, without a final full stop
    uint64_t sample_interval_bytes; // not 0: heap numbers are estimates
};

// Copies the warning, unless it is there already.
void caveats_add(struct caveats *caveats, const char *warning);
void caveats_release(struct caveats *caveats);

// Prints the warnings and a blank line; nothing when there is nothing to say.
void print_caveats(const struct caveats *caveats);
// The same on standard error, for a command whose result is a file.
void print_caveats_to_stderr(const struct caveats *caveats);

// Writes schema_version, complete, warnings, estimated, sample_interval_bytes and zero_bound_bytes
// into an open object.
void json_caveats(struct json *json, const struct caveats *caveats);
// Opens a view's object on standard output, with those keys. json_end_view closes it.
struct json *json_begin_view(const struct caveats *caveats);
void json_end_view(struct json *json);

#endif
