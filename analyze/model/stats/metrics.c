#include "analyze/model/stats/metrics.h"

#include "analyze/support/text.h"

#include <string.h>

static const struct stat_info infos[STAT_COUNTER + 1] = {
    [STAT_TIME] = {"time_ns", "time", STAT_UNIT_NANOSECONDS},
    [STAT_ALLOCATIONS] = {"allocations", "allocations", STAT_UNIT_COUNT},
    [STAT_ALLOCATED_BYTES] = {"allocated_bytes", "bytes", STAT_UNIT_BYTES},
    [STAT_PERSISTENT_BYTES] = {"persistent_bytes", "persistent", STAT_UNIT_BYTES},
    [STAT_CPU_TIME] = {"cpu_time_ns", "cpu-time", STAT_UNIT_NANOSECONDS},
    [STAT_PAGE_FAULTS] = {"page_faults", "page-faults", STAT_UNIT_COUNT},
    [STAT_CONTEXT_SWITCHES] = {"context_switches", "context-switches", STAT_UNIT_COUNT},
    [STAT_CYCLES] = {"cycles", "cycles", STAT_UNIT_COUNT},
    [STAT_INSTRUCTIONS] = {"instructions", "instructions", STAT_UNIT_COUNT},
    [STAT_CACHE_MISSES] = {"cache_misses", "cache-misses", STAT_UNIT_COUNT},
    [STAT_BRANCH_MISSES] = {"branch_misses", "branch-misses", STAT_UNIT_COUNT},
    [STAT_USER_FAULTS] = {"user_faults", "user-faults", STAT_UNIT_COUNT},
    [STAT_IPC] = {"ipc", "ipc", STAT_UNIT_RATIO},
    [STAT_COUNTER] = {"", "", STAT_UNIT_COUNT},
};

const struct stat_info *stat_info(uint32_t metric) {
    return &infos[metric < STAT_COUNTER ? metric : STAT_COUNTER];
}

static uint32_t fixed_metric_named(const char *text) {
    for (uint32_t metric = 0; metric < STAT_COUNTER; metric++)
        if (strcmp(text, infos[metric].key) == 0 || strcmp(text, infos[metric].word) == 0)
            return metric;
    return NO_ID;
}

uint32_t stat_named(struct catalog *catalog, const char *text) {
    uint32_t metric = fixed_metric_named(text);
    if (metric != NO_ID)
        return metric;
    if (strncmp(text, COUNTER_PREFIX, strlen(COUNTER_PREFIX)) == 0)
        text += strlen(COUNTER_PREFIX);
    return STAT_COUNTER + string_intern(&catalog->names, text);
}

char *stat_saved_name(const char *name) {
    char *repaired = text_repair_utf8(name);
    char *saved = repaired ? text_escape(name) : xstrdup(name);
    free(repaired);
    return saved;
}

char *stat_key(const struct catalog *catalog, uint32_t metric) {
    if (metric < STAT_COUNTER)
        return xstrdup(infos[metric].key);
    char *name = stat_saved_name(catalog_name(catalog, metric - STAT_COUNTER));
    char *key = xasprintf(COUNTER_PREFIX "%s", name);
    free(name);
    return key;
}

char *stat_word(const struct catalog *catalog, uint32_t metric) {
    if (metric < STAT_COUNTER)
        return xstrdup(infos[metric].word);
    const char *name = catalog_name(catalog, metric - STAT_COUNTER);
    return xasprintf("%s%s", fixed_metric_named(name) == NO_ID ? "" : COUNTER_PREFIX, name);
}
