// What a reader must know before believing a view's numbers: the banner that opens every text view,
// and the same facts as the first keys of every JSON object.
#ifndef ANALYZE_PRESENT_HEALTH_H
#define ANALYZE_PRESENT_HEALTH_H

#include "analyze/model/schema.h"
#include "analyze/present/output/json.h"
#include "analyze/read/trace.h"

// "1.50 s". In a run of a minute or more, the time of day follows: "3h05m (15:09:26)".
struct number_text format_moment(const struct trace *trace, uint64_t time_ns);
// Where a partial trace begins and ends; else NULL. The caller frees it.
char *describe_period(const struct period *period);

// Prints the warnings and a blank line; nothing when there is nothing to say.
void print_health(const struct health *health);
// The same on standard error, for a command whose result is a file.
void print_health_to_stderr(const struct health *health);

// Writes schema_version, complete, warnings and the keys about sampling and the period into an open
// object.
void json_health(struct json *json, const struct health *health);
// Opens a view's object on standard output, with those keys. json_end_view closes it.
struct json *json_begin_view(const struct health *health);
void json_end_view(struct json *json);

#endif
