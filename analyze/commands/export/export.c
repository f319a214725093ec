#include "analyze/commands/export/export.h"

struct health written_warnings(const struct analysis *analysis) {
    struct health health = {0};
    health_merge(&health, &analysis->health, "");
    if (health.sample_interval_bytes)
        health_warn(&health, HEALTH_NOTE, "the trace was sampled, so heap numbers are estimates");
    return health;
}
