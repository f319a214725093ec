#include "analyze/model/stats/span_stats.h"

#include "analyze/support/units.h"

#include <string.h>

// 96 MiB, for the distributions that need more than ASSURED_BINS.
enum { SPARE_BINS = 4 << 20 };

struct span_stats {
    struct stats_options options;
    struct sampler sampler;
    ARRAY(struct node_stats) nodes; // by path
    struct id_map counter_places;   // (path, name) to its place among the node's counters
    size_t spare_bins;
};

static void reserve_series(struct node_stats *node, uint32_t more) {
    if (node->series_count + more <= node->series_capacity)
        return;
    node->series_capacity = node->series_count + more + (node->series_count - node->fixed_count);
    node->series = xreallocarray(node->series, node->series_capacity, sizeof *node->series);
}

// Where a metric with a distribution, other than a counter, is among a node's series.
static uint32_t place_of(uint32_t metric) {
    return (uint32_t)__builtin_popcount(DISTRIBUTED_METRICS & ((1U << metric) - 1));
}

// A node has room for no metric past the last that it has had.
static void add_fixed_series(struct node_stats *node, uint32_t fixed_count) {
    uint32_t more = fixed_count - node->fixed_count;
    reserve_series(node, more);
    memmove(node->series + fixed_count, node->series + node->fixed_count,
            (node->series_count - node->fixed_count) * sizeof *node->series);
    for (uint32_t metric = 0; node->fixed_count < fixed_count; metric++)
        if (metric_has_distribution(metric) && place_of(metric) == node->fixed_count)
            node->series[node->fixed_count++] = (struct series){.metric = metric};
    node->series_count += more;
}

// Each edge of a span has two readings. A measurement holds half of each, and the clock all of
// both.
static double reading_cost(const struct span_sample *sample, uint32_t metric) {
    if (metric == METRIC_TIME)
        return 2 * (double)sample->reading_cost[SPAN_METRIC_CPU_TIME];
    bool is_measured = metric >= FIRST_MEASURED && metric < METRIC_IPC;
    return is_measured ? (double)sample->reading_cost[metric - FIRST_MEASURED] : 0;
}

static void add_fixed_values(struct span_stats *stats, struct node_stats *node,
                             const struct span_sample *sample) {
    uint32_t last_metric = 31 - (uint32_t)__builtin_clz(sample->present);
    if (!node->fixed_count || last_metric > node->series[node->fixed_count - 1].metric)
        add_fixed_series(node, place_of(last_metric + 1));
    for (struct series *series = node->series; series < node->series + node->fixed_count;
         series++) {
        uint32_t metric = series->metric;
        if (!sample_has(sample, metric))
            continue;
        int64_t value = sample->values[metric];
        distribution_add_one(&series->distribution, value, &stats->spare_bins);
        if (!sample->reading_count)
            continue;
        series->scaled_count += sample->is_scaled && metric >= METRIC_CYCLES;
        double cost = (double)sample->reading_count * reading_cost(sample, metric);
        series->tracer_sum += cost < (double)value ? cost : (double)value;
    }
}

static void add_counter(struct span_stats *stats, struct node_stats *node, uint32_t path,
                        const struct span_counter *counter) {
    uint32_t known = node->series_count - node->fixed_count;
    uint32_t place = id_map_intern(&stats->counter_places, id_pair(path, counter->name), known);
    if (place == known) {
        reserve_series(node, 1);
        node->series[node->series_count++] =
            (struct series){.metric = FIRST_COUNTER + counter->name};
    }
    distribution_add(&node->series[node->fixed_count + place].distribution, counter->value, 1,
                     &stats->spare_bins);
}

static bool find_value(const struct span_sample *sample, uint32_t metric, int64_t *value) {
    if (metric < FIRST_COUNTER) {
        *value = sample_has(sample, metric) ? sample->values[metric] : 0;
        return sample_has(sample, metric);
    }
    for (size_t i = 0; i < sample->counter_count; i++)
        if (FIRST_COUNTER + sample->counters[i].name == metric) {
            *value = sample->counters[i].value;
            return true;
        }
    return false;
}

static void keep_if_worst(const struct stats_options *options, struct node_stats *node,
                          const struct span_sample *sample) {
    int64_t value;
    if (!find_value(sample, options->worst_metric, &value))
        return;
    size_t place = node->worst_count;
    while (place &&
           (metric_is_better_high(options->worst_metric) ? value < node->worst[place - 1].value
                                                         : value > node->worst[place - 1].value))
        place--;
    if (place == options->worst_count)
        return;
    if (node->worst_count == options->worst_count)
        free(node->worst[node->worst_count - 1].label);
    else
        node->worst = xreallocarray(node->worst, ++node->worst_count, sizeof *node->worst);
    memmove(node->worst + place + 1, node->worst + place,
            (node->worst_count - 1 - place) * sizeof *node->worst);
    const struct span_instance *span = sample->span;
    node->worst[place] = (struct worst_instance){.value = value,
                                                 .start_ns = span->start_ns,
                                                 .end_ns = span->end_ns,
                                                 .label = span->label ? xstrdup(span->label) : NULL,
                                                 .thread = span->thread,
                                                 .is_unfinished = span->is_unfinished};
}

static void add_sample(void *context, const struct span_sample *sample) {
    struct span_stats *stats = context;
    struct node_stats *node = ARRAY_AT(&stats->nodes, sample->span->path);
    node->sample_count++;
    node->unfinished_count += sample->span->is_unfinished;
    add_fixed_values(stats, node, sample);
    for (size_t i = 0; i < sample->counter_count; i++)
        add_counter(stats, node, sample->span->path, &sample->counters[i]);
    keep_if_worst(&stats->options, node, sample);
}

struct span_stats *span_stats_create(const struct stats_options *options) {
    struct span_stats *stats = xcalloc(1, sizeof *stats);
    stats->options = *options;
    stats->sampler = (struct sampler){
        .on_sample = add_sample, .context = stats, .gives_latency = options->keeps_latency};
    stats->spare_bins = SPARE_BINS;
    return stats;
}

void span_stats_destroy(struct span_stats *stats) {
    if (!stats)
        return;
    for (size_t path = 0; path < stats->nodes.count; path++) {
        struct node_stats *node = &stats->nodes.items[path];
        for (size_t i = 0; i < node->series_count; i++)
            distribution_release(&node->series[i].distribution);
        for (size_t i = 0; i < node->worst_count; i++)
            free(node->worst[i].label);
        free(node->series);
        free(node->worst);
    }
    free(stats->nodes.items);
    id_map_release(&stats->counter_places);
    sampler_release(&stats->sampler);
    free(stats);
}

struct model span_stats_model(struct span_stats *stats) {
    struct model model = sampler_model(&stats->sampler);
    model.listener.can_be_relayed = true;
    return model;
}

// A counter's zeros are added all at once, when it is first looked at. One by one, every instance
// would pay for every counter that its node has ever had.
static const struct distribution *with_zeros(const struct node_stats *node, uint32_t place) {
    struct distribution *distribution = &node->series[node->fixed_count + place].distribution;
    size_t spare_bins = MAX_BINS;
    distribution_add(distribution, 0, node->sample_count - distribution->count, &spare_bins);
    return distribution;
}

const struct node_stats *span_stats_node(const struct span_stats *stats, uint32_t path) {
    static const struct node_stats empty;
    const struct node_stats *node = path < stats->nodes.count ? &stats->nodes.items[path] : &empty;
    for (uint32_t place = 0; place < node->series_count - node->fixed_count; place++)
        with_zeros(node, place);
    return node;
}

const struct distribution *span_stats_find(const struct span_stats *stats, uint32_t path,
                                           uint32_t metric) {
    if (path >= stats->nodes.count)
        return NULL;
    const struct node_stats *node = &stats->nodes.items[path];
    if (metric >= FIRST_COUNTER) {
        uint32_t place = id_map_find(&stats->counter_places, id_pair(path, metric - FIRST_COUNTER));
        return place == NO_ID ? NULL : with_zeros(node, place);
    }
    uint32_t place = place_of(metric);
    bool has_samples = metric_has_distribution(metric) && place < node->fixed_count &&
                       node->series[place].distribution.count;
    return has_samples ? &node->series[place].distribution : NULL;
}

const struct measuring *span_stats_measuring(const struct span_stats *stats) {
    return &stats->sampler.measuring;
}

void span_stats_warn_of_carrying(const struct span_stats *stats, struct health *health) {
    const struct measuring *left_out = &stats->sampler.measuring;
    if (left_out->carried_ns || left_out->carried_bytes)
        health_warn(
            health, HEALTH_OF_SPANS,
            "work that was carried with spantrace_enter (%s, %s allocated) is in no instance "
            "of its span, so statistics leave it out; make it a task (spantrace_task_open)",
            format_duration(left_out->carried_ns).text, format_bytes(left_out->carried_bytes).text);
}
