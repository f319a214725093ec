// Prints a sorted cache profile: its totals, and its first `top` functions.
#ifndef ANALYZE_COMMANDS_CACHEGRIND_REPORT_H
#define ANALYZE_COMMANDS_CACHEGRIND_REPORT_H

#include "analyze/commands/cachegrind/profile.h"
#include "analyze/present/health.h"

void print_cache_text(const struct cache_profile *profile, const struct health *health,
                      uint32_t sort_event, uint64_t top);
void print_cache_json(const struct cache_profile *profile, const struct health *health,
                      uint64_t top);

#endif
