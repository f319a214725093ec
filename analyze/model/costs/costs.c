#include "analyze/model/costs/costs.h"

#include <string.h>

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
                              [METRIC_LATENCY] = metrics->latency_ns,
                              [METRIC_SPANS] = metrics->span_count,
                              [METRIC_CPU] = metrics->sampled_cpu_ns,
                              [METRIC_ALLOCATIONS] = metrics->allocations,
                              [METRIC_ALLOCATED_BYTES] = metrics->allocated_bytes,
                              [METRIC_DEALLOCATIONS] = metrics->deallocations,
                              [METRIC_FREED_BYTES] = metrics->freed_bytes,
                              [METRIC_PERSISTENT_BYTES] = metrics->persistent_bytes,
                              [METRIC_NET_BYTES] = metrics->net_bytes,
                              [METRIC_LIVE_BYTES] = metrics->live_bytes,
                          }};
}
