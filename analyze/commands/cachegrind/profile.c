#include "analyze/commands/cachegrind/profile.h"

#include <string.h>

void cache_profile_release(struct cache_profile *profile) {
    for (size_t i = 0; i < profile->functions.count; i++)
        free(profile->functions.items[i].counts);
    free(profile->functions.items);
    free(profile->descriptions.items);
    string_table_release(&profile->strings);
}

uint32_t cache_profile_event(const struct cache_profile *profile, const char *event) {
    for (uint32_t i = 0; i < profile->event_count; i++)
        if (strcasecmp(profile->events[i], event) == 0)
            return i;
    return NO_ID;
}

static int compare_functions(const void *left, const void *right, void *context) {
    const struct cache_function *a = left, *b = right;
    uint32_t event = *(const uint32_t *)context;
    return compare_numbers(b->counts[event], a->counts[event]) ?: strcmp(a->name, b->name);
}

void cache_profile_sort(struct cache_profile *profile, uint32_t event) {
    if (profile->functions.items)
        qsort_r(profile->functions.items, profile->functions.count,
                sizeof *profile->functions.items, compare_functions, &event);
}

struct miss_rate cache_miss_rate(const struct cache_profile *profile, const uint64_t *counts,
                                 enum miss_rate_kind kind) {
    enum { MAX_TERMS = 3 };
    static const struct {
        const char *cache;
        const char *misses[MAX_TERMS];
        const char *accesses[MAX_TERMS];
    } rules[MISS_RATE_KINDS] = {
        [MISS_I1] = {"I1", {"I1mr"}, {"Ir"}},
        [MISS_D1] = {"D1", {"D1mr", "D1mw"}, {"Dr", "Dw"}},
        [MISS_LL] = {"LL", {"ILmr", "DLmr", "DLmw"}, {"Ir", "Dr", "Dw"}},
    };
    struct miss_rate rate = {.cache = rules[kind].cache};
    for (size_t i = 0; i < MAX_TERMS && rules[kind].misses[i]; i++) {
        uint32_t misses = cache_profile_event(profile, rules[kind].misses[i]);
        uint32_t accesses = cache_profile_event(profile, rules[kind].accesses[i]);
        if (misses == NO_ID || accesses == NO_ID)
            return rate;
        rate.misses += (double)counts[misses];
        rate.accesses += (double)counts[accesses];
    }
    rate.is_known = true;
    return rate;
}
