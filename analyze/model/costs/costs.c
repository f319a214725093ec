#include "analyze/model/costs/costs.h"

#include <string.h>

const struct metric_info metric_infos[METRIC_COUNT] = {
    [METRIC_TIME] = {"time_ns", "time", "time", "time", UNIT_NANOSECONDS, true},
    [METRIC_CORRECTED_TIME] = {"corrected_time_ns", "corrected_time", "corrected", "corrected time",
                               UNIT_NANOSECONDS, true},
    [METRIC_SPANS] = {"span_count", "spans", "spans", "number of spans", UNIT_COUNT, true},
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
};

static bool spells(const char *typed, const char *name) {
    for (; *name; typed++, name++)
        if (*typed != *name && (*typed != '-' || *name != '_'))
            return false;
    return !*typed;
}

bool metric_named(const char *name, enum metric *metric) {
    for (*metric = 0; *metric < METRIC_COUNT; ++*metric) {
        const struct metric_info *info = &metric_infos[*metric];
        if (spells(name, info->key) || spells(name, info->alias) || spells(name, info->title))
            return true;
    }
    return false;
}

void costs_add(struct costs *sum, const struct costs *part) {
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        add_saturating(&sum->value[i], part->value[i]);
        sum->variance[i] += part->variance[i];
    }
}

bool costs_are_zero(const struct costs *costs) {
    static const struct costs zero;
    return memcmp(costs->value, zero.value, sizeof zero.value) == 0;
}

struct costs costs_of_span(const struct span_metrics *metrics) {
    return (struct costs){.value = {
                              [METRIC_TIME] = metrics->time_ns,
                              [METRIC_CORRECTED_TIME] = metrics->corrected_time_ns,
                              [METRIC_SPANS] = metrics->span_count,
                              [METRIC_ALLOCATIONS] = metrics->allocations,
                              [METRIC_ALLOCATED_BYTES] = metrics->allocated_bytes,
                              [METRIC_DEALLOCATIONS] = metrics->deallocations,
                              [METRIC_FREED_BYTES] = metrics->freed_bytes,
                              [METRIC_PERSISTENT_BYTES] = metrics->persistent_bytes,
                              [METRIC_NET_BYTES] = metrics->net_bytes,
                              [METRIC_LIVE_BYTES] = metrics->live_bytes,
                          }};
}
