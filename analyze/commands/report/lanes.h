// Each thread's spans in rows by depth, for the page's time axis.
#ifndef ANALYZE_COMMANDS_REPORT_LANES_H
#define ANALYZE_COMMANDS_REPORT_LANES_H

#include "analyze/commands/report/names.h"
#include "analyze/model/spans/span_events.h"

// All zero is empty.
struct lanes {
    struct span_events spans;
    ARRAY(struct lane) threads; // by the catalog's id
    uint64_t too_deep_spans;
};

// The lanes need both: the boxes, and the sums by which the busiest threads are chosen.
struct model lane_boxes_model(struct lanes *lanes, struct catalog *catalog);
struct model lane_sums_model(struct lanes *lanes);
// Writes `threads`, with the busiest of them.
void json_lanes(struct json *json, struct lanes *lanes, const struct analysis *analysis,
                struct page_labels *labels);
void lanes_release(struct lanes *lanes);

#endif
