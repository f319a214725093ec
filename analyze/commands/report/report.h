// The data of the report's page: the processes, a scope for all of them and for each of the
// largest, and the threads. Every part has a budget, so its size does not follow the trace's.
#ifndef ANALYZE_COMMANDS_REPORT_REPORT_H
#define ANALYZE_COMMANDS_REPORT_REPORT_H

#include "analyze/commands/report/scope.h"

// Writes one object. `baseline` may be NULL. At most `process_limit` processes get a scope of their
// own.
bool write_report_data(struct json *json, struct report_input *input, struct report_input *baseline,
                       size_t process_limit, struct error *error);

#endif
