// A trace's statistics beside a baseline: the change in each median, and the nodes on one side
// only.
#ifndef ANALYZE_MODEL_STATS_COMPARISON_H
#define ANALYZE_MODEL_STATS_COMPARISON_H

#include "analyze/model/stats/selection.h"
#include "analyze/model/stats/snapshot.h"

struct median_change {
    uint32_t path;
    uint32_t metric;
    double old_median;
    double new_median; // NaN if no instance was measured this time
    bool stands_out;
};

// All zero is empty.
struct comparison {
    const struct snapshot *baseline;
    ARRAY(struct median_change) changes; // by path, then by metric
    size_t *first_changes;               // by path; the next path's is where they end
    bool *is_new;                        // by path
    bool *is_different;                  // by path: it is new, or one of its changes stands out
    ARRAY(uint32_t) vanished;            // nodes of the baseline
    size_t new_count;
    size_t standing_out_count;
};

// Fails if the two were not measured alike. Adds to the analysis's health. `drift` is that of
// noise_settings. Release the comparison either way.
bool comparison_build(struct comparison *comparison, const struct selection *selection,
                      const struct snapshot *baseline, double drift, struct error *error);
void comparison_release(struct comparison *comparison);

static inline bool comparison_differs(const struct comparison *comparison) {
    return comparison->standing_out_count || comparison->new_count || comparison->vanished.count;
}

// As a share of the old median: infinite if that is 0 and the new one is not.
double change_share(const struct median_change *change);

#endif
