// A trace's statistics beside a baseline: the change in each median, and in each mean.
#ifndef ANALYZE_MODEL_DIFF_MEDIAN_CHANGES_H
#define ANALYZE_MODEL_DIFF_MEDIAN_CHANGES_H

#include "analyze/model/diff/run_pair.h"

struct median_change {
    uint32_t metric;
    bool stands_out;
    bool mean_stands_out;
    double old_median;
    double new_median; // NaN if no instance was measured this time
    double old_mean;
    double new_mean;
};

// All zero is empty.
struct comparison {
    const struct run_pair *pair;
    ARRAY(struct median_change) changes; // by path, then by metric
    size_t *first_changes;               // by path; the next path's is where they end
    bool *is_different;                  // by path: it is new, or one of its changes stands out
    size_t new_count;
    size_t standing_out_count;
    size_t mean_only_count; // the mean stands out, and the median does not
};

// The pair is matched, and has a selection. Fails if the two were not measured alike. Adds to the
// analysis's health. Release the comparison either way.
bool comparison_build(struct comparison *comparison, const struct run_pair *pair,
                      struct error *error);
void comparison_release(struct comparison *comparison);

static inline bool comparison_differs(const struct comparison *comparison) {
    return comparison->standing_out_count || comparison->mean_only_count || comparison->new_count ||
           comparison->pair->gone.count;
}

#endif
