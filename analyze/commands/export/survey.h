// What the timeline formats learn before they write: the tracks, and which spans stay events of
// their own. If there are too many, those are the longest.
#ifndef ANALYZE_COMMANDS_EXPORT_SURVEY_H
#define ANALYZE_COMMANDS_EXPORT_SURVEY_H

#include "analyze/commands/export/export.h"
#include "analyze/model/spans/span_events.h"
#include "analyze/model/spans/tracks.h"

struct survey {
    struct tracks tracks;
    struct span_plan plan;
    uint64_t event_count; // that the plan gives
};

// One replay, and a few more if spans must be merged. Release the survey either way.
bool survey_trace(const struct export_job *job, struct survey *survey, struct error *error);
// After the last replay: if spans were merged, says so in the analysis's health.
void survey_report(const struct export_job *job, const struct survey *survey);
void survey_release(struct survey *survey);

#endif
