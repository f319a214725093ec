#include "analyze/model/costs/metrics.h"

#include "analyze/support/text.h"

#include <string.h>

#define MEASURED(key, alias, phrase, unit)                                                         \
    { key, alias, alias, phrase, unit, true }

const struct metric_info metric_infos[FIRST_COUNTER + 1] = {
    [METRIC_TIME] = {"time_ns", "time", "time", "time", UNIT_NANOSECONDS, true},
    [METRIC_CORRECTED_TIME] = {"corrected_time_ns", "corrected_time", "corrected", "corrected time",
                               UNIT_NANOSECONDS, true},
    [METRIC_LATENCY] = {"latency_ns", "latency", "latency", "latency", UNIT_NANOSECONDS, true},
    [METRIC_SPANS] = {"span_count", "spans", "spans", "number of spans", UNIT_COUNT, true},
    [METRIC_CPU] = {"sampled_cpu_ns", "cpu", "cpu", "sampled CPU time", UNIT_NANOSECONDS, false},
    [METRIC_ALLOCATIONS] = {"allocations", "allocations", "allocs", "allocations", UNIT_COUNT,
                            false},
    [METRIC_ALLOCATED_BYTES] = {"allocated_bytes", "bytes", "allocated", "allocated bytes",
                                UNIT_BYTES, false},
    [METRIC_DEALLOCATIONS] = {"deallocations", "frees", "frees", "deallocations", UNIT_COUNT,
                              false},
    [METRIC_FREED_BYTES] = {"freed_bytes", "freed", "freed", "freed bytes", UNIT_BYTES, false},
    [METRIC_PERSISTENT_BYTES] = {"persistent_bytes", "persistent", "persistent", "persistent bytes",
                                 UNIT_BYTES, false},
    [METRIC_NET_BYTES] = {"net_bytes", "net", "net", "net bytes", UNIT_BYTES, true},
    [METRIC_LIVE_BYTES] = {"live_bytes", "live", "live", "live bytes", UNIT_BYTES, false},
    [METRIC_LIVE_BLOCKS] = {"live_blocks", "blocks", "live blocks", "live blocks", UNIT_COUNT,
                            false},
    [METRIC_PEAK_BYTES] = {"peak_bytes", "peak", "at peak", "bytes at the peak", UNIT_BYTES, false},
    [METRIC_TEMPORARY_ALLOCATIONS] = {"temporary_allocations", "temporary", "temporary",
                                      "temporary allocations", UNIT_COUNT, false},
    [METRIC_CPU_TIME] = MEASURED("cpu_time_ns", "cpu-time", "CPU time", UNIT_NANOSECONDS),
    [METRIC_PAGE_FAULTS] = MEASURED("page_faults", "page-faults", "page faults", UNIT_COUNT),
    [METRIC_CONTEXT_SWITCHES] =
        MEASURED("context_switches", "context-switches", "context switches", UNIT_COUNT),
    [METRIC_CYCLES] = MEASURED("cycles", "cycles", "cycles", UNIT_COUNT),
    [METRIC_INSTRUCTIONS] = MEASURED("instructions", "instructions", "instructions", UNIT_COUNT),
    [METRIC_CACHE_MISSES] = MEASURED("cache_misses", "cache-misses", "cache misses", UNIT_COUNT),
    [METRIC_BRANCH_MISSES] =
        MEASURED("branch_misses", "branch-misses", "branch misses", UNIT_COUNT),
    [METRIC_USER_FAULTS] = MEASURED("user_faults", "user-faults", "user faults", UNIT_COUNT),
    [METRIC_IPC] = MEASURED("ipc", "ipc", "instructions per cycle", UNIT_RATIO),
    [FIRST_COUNTER] = MEASURED("", "", "", UNIT_COUNT),
};

static const struct {
    const char *name;
    enum metric metric;
} synonyms[] = {
    {"duration", METRIC_TIME},        {"wall", METRIC_TIME},
    {"mallocs", METRIC_ALLOCATIONS},  {"memory", METRIC_ALLOCATED_BYTES},
    {"size", METRIC_ALLOCATED_BYTES}, {"temp", METRIC_TEMPORARY_ALLOCATIONS},
};

static bool spells(const char *typed, const char *name) {
    for (; *name; typed++, name++)
        if (*typed != *name && (*typed != '-' || *name != '_') && (*typed != '_' || *name != '-'))
            return false;
    return !*typed;
}

uint32_t metric_find(const char *name) {
    for (uint32_t metric = 0; metric < FIRST_COUNTER; metric++) {
        const struct metric_info *info = &metric_infos[metric];
        if (spells(name, info->key) || spells(name, info->alias) || spells(name, info->title))
            return metric;
    }
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcmp(name, synonyms[i].name) == 0)
            return synonyms[i].metric;
    return NO_ID;
}

bool metric_named(const char *name, enum metric *metric) {
    uint32_t found = metric_find(name);
    if (found < METRIC_COUNT)
        *metric = found;
    return found < METRIC_COUNT;
}

struct suggestion metric_suggestion(const char *name, size_t count) {
    struct spelling spelling = {.typed = name};
    spelling_consider(&spelling, "count");
    for (size_t i = 0; i < count; i++) {
        spelling_consider(&spelling, metric_infos[i].alias);
        spelling_consider(&spelling, metric_infos[i].key);
    }
    return did_you_mean(&spelling);
}

uint32_t metric_find_reserved(const char *name) {
    uint32_t metric = metric_find(name);
    const struct metric_info *info = metric_info(metric);
    bool is_exact = strcmp(name, info->key) == 0 || strcmp(name, info->alias) == 0;
    return is_exact && metric_has_distribution(metric) ? metric : NO_ID;
}

uint32_t metric_or_counter(struct catalog *catalog, const char *name) {
    uint32_t metric = metric_find_reserved(name);
    if (metric != NO_ID)
        return metric;
    if (starts_with(name, COUNTER_PREFIX))
        name += strlen(COUNTER_PREFIX);
    return FIRST_COUNTER + string_intern(&catalog->names, name);
}

char *saved_name(const char *name) {
    char *repaired = text_repair_utf8(name);
    char *saved = repaired ? text_escape(name) : xstrdup(name);
    free(repaired);
    return saved;
}

char *metric_key(const struct catalog *catalog, uint32_t metric) {
    if (metric < FIRST_COUNTER)
        return xstrdup(metric_infos[metric].key);
    char *name = saved_name(catalog_name(catalog, metric - FIRST_COUNTER));
    char *key = xasprintf(COUNTER_PREFIX "%s", name);
    free(name);
    return key;
}

char *metric_alias(const struct catalog *catalog, uint32_t metric) {
    if (metric < FIRST_COUNTER)
        return xstrdup(metric_infos[metric].alias);
    const char *name = catalog_name(catalog, metric - FIRST_COUNTER);
    return xasprintf("%s%s", metric_find_reserved(name) == NO_ID ? "" : COUNTER_PREFIX, name);
}
