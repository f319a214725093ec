// `--format markdown`: the limits and the changes alone, the worst first.
#ifndef ANALYZE_PRESENT_LIMITS_PULL_REQUEST_H
#define ANALYZE_PRESENT_LIMITS_PULL_REQUEST_H

#include "analyze/model/diff/changes.h"
#include "analyze/model/limits/ruling.h"

struct pull_request {
    const struct run_pair *pair;
    const struct health *health;
    const struct ruling *rulings;
    size_t ruling_count;
    const struct changes *changes; // NULL without an old run
    uint64_t top_assessments;      // of each limit
    uint64_t top_changes;
};

void print_pull_request(const struct pull_request *request);

#endif
