// `stats --max-growth`: by how much a median may be worse than the baseline's.
#ifndef ANALYZE_COMMANDS_STATS_MEDIAN_LIMITS_H
#define ANALYZE_COMMANDS_STATS_MEDIAN_LIMITS_H

#include "analyze/model/stats/comparison.h"
#include "analyze/present/output/json.h"

struct median_limit {
    const char *text; // as it was typed; borrowed
    char *path;       // NULL for every node
    uint32_t metric;  // NO_ID for every metric
    bool is_share;
    double amount; // a share of the baseline's median, or in the metric's unit

    // What checking found. The changes are the comparison's.
    ARRAY(const struct median_change *) offenders;
    size_t within_noise_count; // over the limit, and let pass
    const char *why_unchecked; // or NULL
};

// "[PATH:]METRIC=AMOUNT", or a percentage alone. Release the limit either way.
bool median_limit_parse(struct median_limit *limit, const char *text, struct catalog *catalog,
                        struct error *error);
void median_limit_release(struct median_limit *limit);

void median_limit_check(struct median_limit *limit, const struct selection *selection,
                        const struct comparison *comparison, bool ignores_noise);
// After the check. If it fails, `error` names the worst offender or the obstacle.
bool median_limit_holds(const struct median_limit *limit, const struct selection *selection,
                        struct error *error);

void print_median_limit(const struct median_limit *limit, const struct selection *selection);
void json_median_limit(struct json *json, const struct median_limit *limit,
                       const struct selection *selection);

#endif
