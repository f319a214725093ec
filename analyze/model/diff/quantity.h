// One number that a span has in a run, such as its total time or the 99th percentile of its bytes.
#ifndef ANALYZE_MODEL_DIFF_QUANTITY_H
#define ANALYZE_MODEL_DIFF_QUANTITY_H

#include "analyze/model/costs/metrics.h"

// Wide enough to hold every 64-bit value exactly, and the mean of a run.
typedef long double amount;

enum statistic { TOTAL, MEAN, MEDIAN, P90, P99, MINIMUM, MAXIMUM, STATISTIC_COUNT };

static const char *const statistic_names[STATISTIC_COUNT] = {"total", "mean", "median", "p90",
                                                             "p99",   "min",  "max"};

// In place of a metric: the number of instances, and each metric that has a distribution.
#define RUN_COUNT (NO_ID - 1)
#define EVERY_METRIC (NO_ID - 2)

struct quantity {
    uint32_t metric; // a counter's id is that of the new run's catalog
    enum statistic statistic;
    bool is_self;
};

// The others need single instances.
static inline bool statistic_is_sum(enum statistic statistic) {
    return statistic == TOTAL || statistic == MEAN;
}

// As it is typed. Without a catalog, every counter is "a counter".
static inline const char *quantity_metric_name(const struct catalog *catalog, uint32_t metric) {
    if (metric == RUN_COUNT || metric == EVERY_METRIC)
        return metric == RUN_COUNT ? "count" : "of every metric";
    if (metric < FIRST_COUNTER)
        return metric_infos[metric].alias;
    return catalog ? catalog_name(catalog, metric - FIRST_COUNTER) : "a counter";
}

#endif
