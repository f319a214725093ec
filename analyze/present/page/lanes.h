// Each thread's spans in rows by depth, for the page's time axis.
#ifndef ANALYZE_PRESENT_PAGE_LANES_H
#define ANALYZE_PRESENT_PAGE_LANES_H

#include "analyze/model/spans/span_queries.h"
#include "analyze/model/spans/task_lives.h"
#include "analyze/present/page/names.h"

enum { MAX_LANES = 200 };

// Sets `spans` up for the page. Release them with span_events_release.
struct model lanes_model(struct span_events *spans, struct catalog *catalog);
struct model task_lanes_model(struct task_lives *tasks);
// Writes `threads`, with the busiest of them and the longest tasks.
void json_lanes(struct json *json, const struct span_events *spans, const struct task_lives *tasks,
                const struct analysis *analysis, struct page_labels *labels);

// `label` is of the page, or -1.
void json_lane_box(struct json *json, const char *key, const struct span_box *box, int64_t label);

#endif
