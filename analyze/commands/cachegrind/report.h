// Prints a sorted cache profile: its totals, and its first `top` functions.
#ifndef ANALYZE_COMMANDS_CACHEGRIND_REPORT_H
#define ANALYZE_COMMANDS_CACHEGRIND_REPORT_H

#include "analyze/commands/cachegrind/profile.h"
#include "analyze/present/caveats.h"

void print_cache_text(const struct cache_profile *profile, const struct caveats *caveats,
                      uint32_t sort_event, uint64_t top);
void print_cache_json(const struct cache_profile *profile, const struct caveats *caveats,
                      uint64_t top);

#endif
