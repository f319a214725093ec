#include "analyze/model/stats/span_stats.h"
#include "analyze/model/stats/summary.h"
#include "analyze/replay/replay.h"
#include "tests/unit/trace_script.h"
#include "tests/unit/unit.h"

#include <math.h>

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state ^ *state >> 32;
}

static int compare_values(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static struct distribution distribution_of(const int64_t *values, size_t count, size_t spare_bins) {
    struct distribution distribution = {0};
    for (size_t i = 0; i < count; i++)
        distribution_add(&distribution, values[i], 1, &spare_bins);
    return distribution;
}

TEST(few_values_give_exact_figures) {
    struct distribution values = distribution_of((int64_t[]){5, 2, 4, 9, 4, 7, 4, 5}, 8, 0);
    CU_ASSERT_EQUAL(distribution_mean(&values), 5);
    CU_ASSERT_DOUBLE_EQUAL(distribution_stddev(&values), 2, 1e-12);
    CU_ASSERT_EQUAL(distribution_quantile(&values, 0.5), 4.5);
    CU_ASSERT_DOUBLE_EQUAL(distribution_quantile(&values, 0.9), 7.6, 1e-12);
    CU_ASSERT_EQUAL(distribution_error(&values), 0);
    distribution_release(&values);
}

TEST(small_spread_of_huge_values_is_not_lost) {
    struct distribution values = distribution_of((int64_t[]){(1L << 45) - 1, (1L << 45) + 1}, 2, 0);
    CU_ASSERT_EQUAL(distribution_stddev(&values), 1);
    distribution_release(&values);
}

static void check_histogram(const struct distribution *values) {
    struct histogram_bar bars[24];
    size_t count = distribution_histogram(values, bars, COUNT_OF(bars));
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += bars[i].count;
        CU_ASSERT(bars[i].low <= bars[i].high);
        CU_ASSERT_EQUAL(bars[i].low, i ? bars[i - 1].high + 1 : values->min);
    }
    CU_ASSERT_EQUAL(bars[count - 1].high, values->max);
    CU_ASSERT_EQUAL(sum, values->count);
}

TEST(quantiles_of_random_values_are_within_the_stated_error) {
    enum { COUNT = 4097 }; // so that each 64th is a whole rank
    static int64_t values[COUNT];
    for (uint64_t seed = 0; seed < 96; seed++) {
        uint64_t state = seed, widest = seed % 63 + 1, spread = seed % 3 ? widest : 1;
        for (size_t i = 0; i < COUNT; i++) {
            uint64_t bits = widest - next_random(&state) % spread;
            values[i] = (int64_t)(next_random(&state) >> (64 - bits));
            values[i] = seed % 5 == 0 && i % 2 ? -values[i] - 1 : values[i] | 1;
        }
        struct distribution summary = distribution_of(values, COUNT, seed % 2 ? MAX_BINS : 0);
        qsort(values, COUNT, sizeof *values, compare_values);
        for (size_t rank = 0; rank < COUNT; rank += 64) {
            double truth = (double)values[rank];
            CU_ASSERT(fabs(distribution_quantile(&summary, (double)rank / (COUNT - 1)) - truth) <=
                      fabs(truth) * distribution_error(&summary));
        }
        CU_ASSERT(summary.bin_capacity <= (seed % 2 ? MAX_BINS : 2 * ASSURED_BINS));
        check_histogram(&summary);
        distribution_release(&summary);
    }
}

TEST(histogram_takes_one_value_and_the_extremes) {
    int64_t values[] = {INT64_MAX, 1, INT64_MIN};
    for (size_t count = 1; count <= COUNT_OF(values); count++) {
        struct distribution summary = distribution_of(values, count, 0);
        check_histogram(&summary);
        distribution_release(&summary);
    }
}

TEST(histogram_of_a_few_small_counts_has_a_bar_for_each) {
    struct distribution values = distribution_of((int64_t[]){3, 5, 3}, 3, 0);
    struct histogram_bar bars[10];
    CU_ASSERT_EQUAL_FATAL(distribution_histogram(&values, bars, 10), 3);
    CU_ASSERT(bars[0].count == 2 && bars[1].count == 0 && bars[2].count == 1);
    distribution_release(&values);
}

// Paths are numbered from 1 in order of first use. "record 19 FLAGS METRIC VALUE..." is a metrics
// record, in which 0 is CPU time, 3 cycles, 4 instructions and 64 the perf events' time.
static struct span_stats *stats_of(const char *script, uint32_t *counter) {
    struct script_bytes file = script_compile(script, true);
    struct error error;
    struct trace *trace = open_trace_bytes(file.items, file.count, &error);
    struct catalog *catalog = catalog_create();
    struct replay *replay = replay_create(trace, catalog, NULL);
    struct span_stats *stats = span_stats_create(&(struct stats_options){.worst_count = 2});
    struct listener listener = span_stats_model(stats).listener;
    replay_listen(replay, &listener);
    CU_ASSERT(replay_run(replay, &error));
    if (counter)
        *counter = metric_or_counter(catalog, "rows");
    replay_destroy(replay);
    catalog_destroy(catalog);
    trace_close(trace);
    free(file.items);
    return stats;
}

static bool has_values(const struct span_stats *stats, uint32_t path, uint32_t metric,
                       uint64_t count, int64_t min, int64_t max) {
    const struct distribution *values = span_stats_find(stats, path, metric);
    return values && values->count == count && values->min == min && values->max == max;
}

TEST(recursion_is_one_sample_with_the_counters_of_its_repeats) {
    uint32_t rows;
    struct span_stats *stats =
        stats_of("process 9 1; @10 begin a; count rows 1; begin a; count rows 20; begin a;"
                 "count rows 300; begin b; count rows 4000; alloc 16 7; end; end; end; @50 end;"
                 "begin a; @55 end; exit 0",
                 &rows);
    CU_ASSERT(has_values(stats, 1, METRIC_TIME, 2, 5, 40));
    CU_ASSERT(has_values(stats, 1, METRIC_ALLOCATED_BYTES, 2, 0, 7));
    CU_ASSERT(has_values(stats, 1, rows, 2, 0, 321));
    CU_ASSERT(has_values(stats, 2, rows, 1, 4000, 4000));
    span_stats_destroy(stats);
}

TEST(carried_span_is_no_sample_and_no_part_of_the_span_around_it) {
    struct span_stats *stats = stats_of(
        "process 9 1; begin a; record 11 77; record 19 0 0 1; @5 end; begin b; record 19 0 0 20;"
        "record 12 77; record 19 0 0 300; @100 record 13; record 19 0 0 4000; @107 end; exit 0",
        NULL);
    CU_ASSERT(has_values(stats, 1, METRIC_TIME, 1, 5, 5));
    CU_ASSERT(has_values(stats, 2, METRIC_TIME, 1, 7, 7));
    CU_ASSERT(has_values(stats, 2, METRIC_CPU_TIME, 1, 4020, 4020));
    span_stats_destroy(stats);
}

static const struct series *series_of(const struct span_stats *stats, uint32_t path,
                                      uint32_t metric) {
    const struct series *series = span_stats_node(stats, path)->series;
    while (series->metric != metric)
        series++;
    return series;
}

TEST(ipc_is_of_an_instances_totals) {
    struct span_stats *stats =
        stats_of("process 9 1; record 19 2 3 10 4 30; begin a; record 19 0 3 100 4 100; begin b;"
                 "record 19 0 3 200 4 800; end; record 19 0 3 100 4 100; end; exit 0",
                 NULL);
    CU_ASSERT(has_values(stats, 1, METRIC_IPC, 1, 2500000, 2500000));
    CU_ASSERT(has_values(stats, 2, METRIC_IPC, 1, 4000000, 4000000));
    CU_ASSERT_EQUAL(series_of(stats, 1, METRIC_INSTRUCTIONS)->tracer_sum, 3 * 30);
    CU_ASSERT_EQUAL(series_of(stats, 1, METRIC_CYCLES)->scaled_count, 0);
    span_stats_destroy(stats);
}

TEST(span_is_scaled_over_the_time_in_which_its_events_had_no_turn) {
    struct span_stats *stats =
        stats_of("process 9 1; begin a; record 19 0 0 5 3 100 64 10; begin b;"
                 "record 19 1 0 5 64 30; end; record 19 1 0 5 3 300 64 10; end; exit 0",
                 NULL);
    CU_ASSERT(has_values(stats, 1, METRIC_CYCLES, 1, 1000, 1000));
    CU_ASSERT(has_values(stats, 1, METRIC_CPU_TIME, 1, 15, 15));
    CU_ASSERT_EQUAL(series_of(stats, 1, METRIC_CYCLES)->scaled_count, 1);
    CU_ASSERT_PTR_NULL(span_stats_find(stats, 2, METRIC_CYCLES));
    CU_ASSERT(span_stats_measuring(stats)->missed_turns);
    span_stats_destroy(stats);
}

TEST(metric_that_was_refused_lost_or_cut_short_is_absent_and_not_zero) {
    struct span_stats *stats =
        stats_of("process 9 1; record 19 4 4 2; begin a; record 19 0 3 50; begin b; record 19 0;"
                 "end; record 19 0 3 50; end; begin a; record 19 0 3 70; end;"
                 "begin a; record 19 0 3 1; exit 0",
                 NULL);
    CU_ASSERT(has_values(stats, 1, METRIC_CYCLES, 1, 70, 70));
    CU_ASSERT_EQUAL(span_stats_node(stats, 1)->sample_count, 3);
    CU_ASSERT_EQUAL(span_stats_node(stats, 1)->unfinished_count, 1);
    CU_ASSERT_PTR_NULL(span_stats_find(stats, 1, METRIC_INSTRUCTIONS));
    CU_ASSERT_PTR_NULL(span_stats_find(stats, 1, METRIC_IPC));
    CU_ASSERT_EQUAL(span_stats_measuring(stats)->refusals[SPAN_METRIC_INSTRUCTIONS], 2);
    span_stats_destroy(stats);
}

// `count` values from `first`, each `step` more than the last.
static struct summary ramp(uint32_t metric, size_t count, int64_t first, int64_t step) {
    struct distribution values = {0};
    size_t spare_bins = MAX_BINS;
    for (size_t i = 0; i < count; i++)
        distribution_add(&values, first + (int64_t)i * step, 1, &spare_bins);
    struct summary summary = summarize(&values, metric);
    distribution_release(&values);
    return summary;
}

static bool stands_out(uint32_t metric, struct summary old, struct summary new) {
    struct noise_settings settings = {.drift = DEFAULT_DRIFT_PERCENT / 100.0};
    bool result = change_stands_out(metric, &old, &new, &settings);
    CU_ASSERT_EQUAL(change_stands_out(metric, &new, &old, &settings), result);
    return result;
}

TEST(drift_in_time_is_noise_however_many_samples_there_are) {
    struct summary old = ramp(METRIC_TIME, 1000, 100000, 1);
    CU_ASSERT(!stands_out(METRIC_TIME, old, ramp(METRIC_TIME, 1000, 130000, 1)));
    CU_ASSERT(stands_out(METRIC_TIME, old, ramp(METRIC_TIME, 1000, 160000, 1)));
}

TEST(one_preemption_of_a_single_instance_is_noise) {
    struct summary old = ramp(METRIC_TIME, 1, 1000000, 0);
    CU_ASSERT(!stands_out(METRIC_TIME, old, ramp(METRIC_TIME, 1, 9000000, 0)));
    CU_ASSERT(stands_out(METRIC_TIME, old, ramp(METRIC_TIME, 1, 50000000, 0)));
}

TEST(small_change_in_what_the_program_decides_stands_out) {
    uint32_t bytes = METRIC_ALLOCATED_BYTES;
    CU_ASSERT(stands_out(bytes, ramp(bytes, 1, 1000000, 0), ramp(bytes, 1, 1000001, 0)));
    struct summary old = ramp(bytes, 100, 1000, 100);
    CU_ASSERT(stands_out(bytes, old, ramp(bytes, 100, 1001, 100)));
    CU_ASSERT(stands_out(bytes, old, ramp(bytes, 100, 1010, 101)));
    CU_ASSERT(!stands_out(bytes, old, ramp(bytes, 100, 1070, 99)));
}
