#include "analyze/model/stats/samples.h"

#include "analyze/read/metrics_record.h"

#include <string.h>

enum {
    ALL_MEASURED = (1 << SPAN_METRIC_COUNT) - 1,
    PERF_EVENTS = ALL_MEASURED & ~((1 << SPAN_METRIC_CYCLES) - 1),
    UNMERGED_COUNTERS = 16,
};

// The sum of some measurements.
struct measured {
    uint64_t values[SPAN_METRIC_COUNT];
    uint64_t reading_count;
    uint64_t counted_ns; // the perf events had a turn in the measurement...
    uint64_t missed_ns;  // ...or had none
    uint32_t present;    // in any of them
    uint32_t lost;       // in any of them
    bool is_scaled;
};

struct open_sample {
    struct measured measured;
    size_t owner; // the depth of the instance whose sample it is part of, in a recursion
    bool is_begun;
    ARRAY(struct span_counter) counters; // of its repeats
    size_t merged_count;
};

struct sampled_thread {
    ARRAY(struct open_sample) open;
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
    struct sampled_thread *thread = &sampler->threads.items[span->thread];
    struct metrics_record record;
    if (!metrics_record_decode(payload, &record))
        record = (struct metrics_record){0}; // a measurement that lost every metric
    sampler->measuring.asked |= record.present;
    if (metrics_record_is_measurement(&record)) {
        struct measured measured = measured_of(&record);
        add_measured(&thread->open.items[span->depth].measured, &measured);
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
    struct sampled_thread *thread = ARRAY_AT(&sampler->threads, span->thread);
    struct open_sample open = {.owner = span->depth, .is_begun = span->kind == SPAN_BEGUN};
    if (span->is_recursion && thread->open.items[span->depth - 1].is_begun)
        open.owner = thread->open.items[span->depth - 1].owner;
    ARRAY_PUSH(&thread->open, open);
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

static void keep_counters(struct open_sample *owner, const struct span_instance *span) {
    for (size_t i = 0; i < span->counters.count; i++)
        ARRAY_PUSH(&owner->counters, span->counters.items[i]);
    if (owner->counters.count > 2 * owner->merged_count + UNMERGED_COUNTERS)
        merge_counters(owner);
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
    if (sample->values[METRIC_CYCLES] && sample->present >> METRIC_INSTRUCTIONS & 1)
        set_value(sample, METRIC_IPC,
                  times((uint64_t)sample->values[METRIC_INSTRUCTIONS],
                        IPC_SCALE / (double)sample->values[METRIC_CYCLES]));
    sample->is_scaled = measured->is_scaled || measured->missed_ns;
    sample->reading_count = measured->reading_count;
}

static void give_sample(struct sampler *sampler, const struct sampled_thread *thread,
                        struct open_sample *open, const struct span_instance *span) {
    struct span_sample sample = {.span = span,
                                 .reading_cost = thread->reading_cost,
                                 .counters = span->counters.items,
                                 .counter_count = span->counters.count};
    set_value(&sample, METRIC_TIME, span->total.time_ns);
    set_value(&sample, METRIC_ALLOCATIONS, span->total.allocations);
    set_value(&sample, METRIC_ALLOCATED_BYTES, saturating_signed(span->total.allocated_bytes));
    set_value(&sample, METRIC_PERSISTENT_BYTES, saturating_signed(span->total.persistent_bytes));
    // An instance that never ended lacks its last measurement.
    if (open->measured.reading_count && !span->is_unfinished)
        set_measured(&sample, &open->measured);
    if (open->counters.count) {
        keep_counters(open, span);
        merge_counters(open);
        sample.counters = open->counters.items;
        sample.counter_count = open->counters.count;
    }
    sampler->on_sample(sampler->context, &sample);
}

static void on_span_end(void *context, const struct span_instance *span) {
    struct sampler *sampler = context;
    struct sampled_thread *thread = &sampler->threads.items[span->thread];
    struct open_sample *open = &thread->open.items[--thread->open.count];
    if (open->owner != span->depth)
        keep_counters(&thread->open.items[open->owner], span);
    else if (open->is_begun)
        give_sample(sampler, thread, open, span);
    free(open->counters.items);
    if (span->kind == SPAN_ROOT) {
        free(thread->open.items);
        *thread = (struct sampled_thread){0};
    } else if (span->kind != SPAN_CARRIED && open->measured.reading_count) {
        add_measured(&open[-1].measured, &open->measured);
    }
}

struct model sampler_model(struct sampler *sampler) {
    return (struct model){{.context = sampler,
                           .on_span_begin = on_span_begin,
                           .on_span_end = on_span_end,
                           .on_metrics = on_metrics},
                          NULL};
}

void sampler_release(struct sampler *sampler) {
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct sampled_thread *thread = &sampler->threads.items[i];
        for (size_t depth = 0; depth < thread->open.count; depth++)
            free(thread->open.items[depth].counters.items);
        free(thread->open.items);
    }
    free(sampler->threads.items);
}
