// Each thread's spans in rows by depth, for the page's time axis.
#ifndef ANALYZE_COMMANDS_REPORT_LANES_H
#define ANALYZE_COMMANDS_REPORT_LANES_H

#include "analyze/commands/report/names.h"
#include "analyze/model/spans/span_events.h"

// Sets `spans` up for the page. Release them with span_events_release.
struct model lanes_model(struct span_events *spans, struct catalog *catalog);
// Writes `threads`, with the busiest of them.
void json_lanes(struct json *json, const struct span_events *spans, const struct analysis *analysis,
                struct page_labels *labels);

#endif
