// Each thread's spans in rows by depth, for a time axis. When there are too many to keep, those
// that lie together within a resolution are merged, and the resolution doubles until they fit. All
// zero is an empty model.
#ifndef ANALYZE_COMMANDS_REPORT_LANES_H
#define ANALYZE_COMMANDS_REPORT_LANES_H

#include "analyze/commands/report/names.h"

struct lanes {
    ARRAY(struct lane) threads; // by the catalog's id
    uint64_t resolution_ns;     // 0 while nothing is merged
    uint64_t too_deep_spans;
    size_t spare_boxes; // all but the first of each row: those that merging can do away with
};

struct model lanes_model(struct lanes *lanes);
// Writes `threads`, with the busiest of them.
void json_lanes(struct json *json, const struct lanes *lanes, const struct analysis *analysis,
                struct page_labels *labels);
void lanes_release(struct lanes *lanes);

#endif
