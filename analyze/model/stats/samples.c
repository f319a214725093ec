#include "analyze/model/stats/samples.h"

#include "analyze/read/metrics_record.h"

#include <string.h>

enum {
    ALL_MEASURED = (1 << SPAN_METRIC_COUNT) - 1,
    PERF_EVENTS = ALL_MEASURED & ~((1 << SPAN_METRIC_CYCLES) - 1),
    UNMERGED_COUNTERS = 16,
};

struct open_sample {
    struct measured measured;
    bool is_counted;
    ARRAY(struct span_counter) counters; // of its repeats
    size_t merged_count;
};

struct sampled_thread {
    uint64_t reading_cost[SPAN_METRIC_COUNT];
};

static void add_measured(struct measured *sum, const struct measured *part) {
    for (size_t i = 0; i < SPAN_METRIC_COUNT; i++)
        sum->values[i] += part->values[i];
    sum->reading_count += part->reading_count;
    sum->counted_ns += part->counted_ns;
    sum->missed_ns += part->missed_ns;
    sum->present |= part->present;
    sum->lost |= part->lost;
    sum->is_scaled |= part->is_scaled;
}

static struct measured measured_of(const struct metrics_record *record) {
    bool missed_turn = record->has_perf_time && !(record->present & PERF_EVENTS);
    struct measured measured = {
        .reading_count = 1,
        .counted_ns = missed_turn ? 0 : record->perf_time_ns,
        .missed_ns = missed_turn ? record->perf_time_ns : 0,
        .present = record->present,
        .lost = ~record->present & ~(missed_turn ? PERF_EVENTS : 0),
        .is_scaled = record->flags & METRICS_SCALED,
    };
    memcpy(measured.values, record->values, sizeof measured.values);
    return measured;
}

static void on_metrics(void *context, const struct span_instance *span, struct byte_range payload) {
    struct sampler *sampler = context;
    struct sampled_thread *thread = ARRAY_AT(&sampler->threads, span->thread);
    struct metrics_record record;
    if (!metrics_record_decode(payload, &record))
        record = (struct metrics_record){0}; // a measurement that lost every metric
    sampler->measuring.asked |= record.present;
    if (metrics_record_is_measurement(&record)) {
        struct measured measured = measured_of(&record);
        add_measured(&sampler->open.items[span->slot].measured, &measured);
        sampler->measuring.missed_turns |= measured.is_scaled;
    } else if (record.flags == METRICS_OVERHEAD) {
        memcpy(thread->reading_cost, record.values, sizeof record.values);
    } else if (record.flags == METRICS_REFUSED) {
        for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++)
            if (metrics_record_has(&record, metric))
                sampler->measuring.refusals[metric] = record.values[metric];
    }
}

static void on_span_begin(void *context, const struct span_instance *span) {
    struct sampler *sampler = context;
    ARRAY_AT(&sampler->open, span->slot)->is_counted = adds_to_count(span->kind);
}

static void on_outliving(void *context, uint32_t slot) {
    struct sampler *sampler = context;
    add_measured(&sampler->outliving, &sampler->open.items[slot].measured);
}

static int compare_counters(const void *first, const void *second) {
    const struct span_counter *a = first, *b = second;
    return compare_numbers(a->name, b->name);
}

static void merge_counters(struct open_sample *open) {
    struct span_counter *counters = open->counters.items;
    qsort(counters, open->counters.count, sizeof *counters, compare_counters);
    size_t kept = 0;
    for (size_t i = 0; i < open->counters.count; i++)
        if (kept && counters[kept - 1].name == counters[i].name)
            counter_add(&counters[kept - 1], &counters[i]);
        else
            counters[kept++] = counters[i];
    open->counters.count = open->merged_count = kept;
}

static void keep_counters(struct open_sample *open, const struct span_counter *counters,
                          size_t count) {
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(&open->counters, counters[i]);
    if (open->counters.count > 2 * open->merged_count + UNMERGED_COUNTERS)
        merge_counters(open);
}

// The shorter list is copied, so that a deep recursion takes no quadratic time.
static void pass_counters_out(struct open_sample *inner, struct open_sample *outer) {
    if (inner->counters.count > outer->counters.count) {
        struct open_sample shorter = *outer;
        outer->counters = inner->counters;
        outer->merged_count = inner->merged_count;
        inner->counters = shorter.counters;
        inner->merged_count = shorter.merged_count;
    }
    keep_counters(outer, inner->counters.items, inner->counters.count);
}

static void set_value(struct span_sample *sample, uint32_t metric, uint64_t value) {
    sample->present |= 1U << metric;
    sample->values[metric] = value < INT64_MAX ? (int64_t)value : INT64_MAX;
}

static uint64_t times(uint64_t value, double factor) {
    double product = (double)value * factor + 0.5;
    return product < 0x1p63 ? (uint64_t)product : INT64_MAX;
}

// The recorder scales each measurement in which the perf events had a turn. Here they are scaled
// again, over the measurements in which they had none.
static void set_measured(struct span_sample *sample, const struct measured *measured) {
    uint32_t counted = measured->present & ~measured->lost;
    if (measured->missed_ns && !measured->counted_ns)
        counted &= ~PERF_EVENTS;
    for (enum span_metric metric = 0; metric < SPAN_METRIC_COUNT; metric++) {
        uint64_t value = measured->values[metric];
        if (!(counted >> metric & 1))
            continue;
        if (metric >= SPAN_METRIC_CYCLES && measured->missed_ns)
            value = times(value, 1 + (double)measured->missed_ns / (double)measured->counted_ns);
        set_value(sample, FIRST_MEASURED + metric, value);
    }
    if (sample_has(sample, METRIC_CYCLES) && sample->values[METRIC_CYCLES] &&
        sample_has(sample, METRIC_INSTRUCTIONS))
        set_value(sample, METRIC_IPC,
                  times((uint64_t)sample->values[METRIC_INSTRUCTIONS],
                        IPC_SCALE / (double)sample->values[METRIC_CYCLES]));
    sample->is_scaled = measured->is_scaled || measured->missed_ns;
    sample->reading_count = measured->reading_count;
}

static void give_sample(struct sampler *sampler, struct open_sample *open,
                        const struct span_instance *span) {
    struct span_sample sample; // to clear all its values would take as long as the rest
    sample.span = span;
    sample.present = 0;
    sample.is_scaled = false;
    sample.reading_count = 0;
    sample.reading_cost = ARRAY_AT(&sampler->threads, span->thread)->reading_cost;
    sample.counters = span->counters.items;
    sample.counter_count = span->counters.count;
    set_value(&sample, METRIC_TIME, span->total.time_ns);
    if (sampler->gives_latency)
        set_value(&sample, METRIC_LATENCY, span->total.latency_ns);
    set_value(&sample, METRIC_ALLOCATIONS, span->total.allocations);
    set_value(&sample, METRIC_ALLOCATED_BYTES, saturating_signed(span->total.allocated_bytes));
    set_value(&sample, METRIC_PERSISTENT_BYTES, saturating_signed(span->total.persistent_bytes));
    // An instance that never ended lacks its last measurement.
    if ((open->measured.reading_count || sampler->outliving.reading_count) &&
        !span->is_unfinished) {
        add_measured(&sampler->outliving, &open->measured);
        set_measured(&sample, &sampler->outliving);
    }
    if (open->counters.count) {
        keep_counters(open, span->counters.items, span->counters.count);
        merge_counters(open);
        sample.counters = open->counters.items;
        sample.counter_count = open->counters.count;
    }
    sampler->on_sample(sampler->context, &sample);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct sampler *sampler = context;
    struct open_sample *open = &sampler->open.items[span->slot];
    bool has_outer = span->parent_slot != NO_ID;
    struct open_sample *outer = &sampler->open.items[has_outer ? span->parent_slot : 0];
    if (has_outer && span->is_recursion && outer->is_counted) {
        keep_counters(open, span->counters.items, span->counters.count);
        pass_counters_out(open, outer);
    } else if (open->is_counted && !span->began_unseen) {
        give_sample(sampler, open, span);
    }
    if (sampler->outliving.reading_count)
        sampler->outliving = (struct measured){0};
    if (span->kind == SPAN_CARRIED && span->path != ROOT_PATH) {
        add_saturating(&sampler->measuring.carried_ns, span->total.time_ns);
        add_saturating(&sampler->measuring.carried_bytes, span->total.allocated_bytes);
    }
    if (has_outer && span->kind != SPAN_CARRIED && open->measured.reading_count)
        add_measured(&outer->measured, &open->measured);
    if (open->measured.reading_count || open->counters.items) {
        free(open->counters.items);
        *open = (struct open_sample){0};
    }
}

struct model sampler_model(struct sampler *sampler) {
    return (struct model){{.context = sampler,
                           .on_span_begin = on_span_begin,
                           .on_span_end = on_span_end,
                           .on_outliving = on_outliving,
                           .on_metrics = on_metrics},
                          .finish = NULL};
}

void sampler_release(struct sampler *sampler) {
    free(sampler->open.items);
    free(sampler->threads.items);
}
