// A cachegrind output file, summed by function. The columns are those of its "events:" line.
#ifndef ANALYZE_COMMANDS_CACHEGRIND_PROFILE_H
#define ANALYZE_COMMANDS_CACHEGRIND_PROFILE_H

#include "analyze/support/error.h"
#include "analyze/support/string_table.h"

#include <stdio.h>

enum { MAX_CACHE_EVENTS = 32, MAX_CACHE_LINE_BYTES = 4 << 20 };

// Inlining spreads a function over several files; they are summed, as in cg_annotate.
struct cache_function {
    const char *name; // demangled
    const char *file; // the one with the most of the first event
    uint64_t *counts; // one for each event
};

// All zero is an empty profile.
struct cache_profile {
    const char *command;
    ARRAY(const char *) descriptions; // of the simulated caches
    const char *events[MAX_CACHE_EVENTS];
    size_t event_count;
    uint64_t totals[MAX_CACHE_EVENTS];
    ARRAY(struct cache_function) functions;
    struct string_table strings;
};

// `name` is for messages. Release the profile even if this fails.
bool cache_profile_read(struct cache_profile *profile, FILE *in, const char *name,
                        struct error *error);
void cache_profile_release(struct cache_profile *profile);

// The event's column, in any case of letters, or NO_ID.
uint32_t cache_profile_event(const struct cache_profile *profile, const char *event);
// The largest count first; ties go by name.
void cache_profile_sort(struct cache_profile *profile, uint32_t event);

enum miss_rate_kind { MISS_I1, MISS_D1, MISS_LL, MISS_RATE_KINDS };

struct miss_rate {
    const char *cache; // "I1", "D1" or "LL"
    bool is_known;     // the profile has the events for it
    double misses;
    double accesses; // for LL these are all accesses, as in valgrind's own summary
};

// `counts` is a function's, or the totals.
struct miss_rate cache_miss_rate(const struct cache_profile *profile, const uint64_t *counts,
                                 enum miss_rate_kind kind);

#endif
