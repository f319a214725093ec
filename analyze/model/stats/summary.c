#include "analyze/model/stats/summary.h"

#include <math.h>

enum {
    STANDARD_ERRORS = 3,
    // Neighbouring instances share the machine's state, so more of them say no more about another
    // run. With this many, the median's range is from the first quartile to the third.
    MOST_INDEPENDENT_SAMPLES = 36,
    // Means are tested by the dozen, and their samples are often skewed.
    STANDARD_ERRORS_OF_MEAN = 4,
};

// The share of the drift that stays open when the other spans have told the machine's speed.
static const double untold_drift = 0.2;

// What two runs of one program differ by, beyond what either shows. Metrics that the program alone
// decides have no entry.
static const struct allowance {
    double drift_factor;
    double steady_floor;
    double unsteady_floor;
} allowances[FIRST_COUNTER] = {
    [METRIC_TIME] = {1, 100, 10e6},          [METRIC_CPU_TIME] = {1, 100, 10e6},
    [METRIC_LATENCY] = {1, 100, 10e6},       [METRIC_CYCLES] = {1, 300, 3e6},
    [METRIC_INSTRUCTIONS] = {0.05, 10, 1e5}, [METRIC_CACHE_MISSES] = {2, 20, 1e4},
    [METRIC_BRANCH_MISSES] = {1, 10, 1e4},   [METRIC_PAGE_FAULTS] = {0.05, 1, 32},
    [METRIC_USER_FAULTS] = {0.05, 1, 32},    [METRIC_CONTEXT_SWITCHES] = {2, 2, 20},
    [METRIC_IPC] = {1, 0.05, 0.5},
};

static bool depends_on_machine(uint32_t metric) {
    return metric < FIRST_COUNTER && allowances[metric].drift_factor > 0;
}

struct summary summarize(const struct distribution *distribution, uint32_t metric) {
    double samples = (double)distribution->count;
    double independent =
        depends_on_machine(metric) ? fmin(samples, MOST_INDEPENDENT_SAMPLES) : samples;
    // The share of samples below the true median has a standard error of 1 / (2 sqrt(n)).
    double reach = fmin(STANDARD_ERRORS / (2 * sqrt(independent)), 0.5);
    double median = distribution_quantile(distribution, 0.5);
    double low = distribution_quantile(distribution, 0.5 - reach);
    double high = distribution_quantile(distribution, 0.5 + reach);
    double error = distribution_error(distribution);
    return (struct summary){
        .samples = samples,
        .mean = metric_scaled(metric, distribution_mean(distribution)),
        .stddev = metric_scaled(metric, distribution_stddev(distribution)),
        .min = metric_scaled(metric, (double)distribution->min),
        .max = metric_scaled(metric, (double)distribution->max),
        .median = metric_scaled(metric, median),
        .p90 = metric_scaled(metric, distribution_quantile(distribution, 0.9)),
        .p99 = metric_scaled(metric, distribution_quantile(distribution, 0.99)),
        .quantile_error = error,
        .noise_below = metric_scaled(metric, median - low + fabs(low) * error),
        .noise_above = metric_scaled(metric, high - median + fabs(high) * error),
    };
}

// To the digits that a snapshot keeps.
static bool are_close(double a, double b) {
    return fabs(a - b) <= 1e-12 * fmax(fabs(a), fabs(b));
}

// Chance does not move the minimum, the maximum and the mean by one amount, or by one factor.
static bool moved_as_a_whole(const struct summary *old, const struct summary *new) {
    if (old->samples != new->samples || old->max == new->max)
        return false;
    double step = new->max - old->max;
    return (are_close(old->min + step, new->min) && are_close(old->mean + step, new->mean)) ||
           (old->max > 0 && are_close(old->min * new->max, new->min * old->max) &&
            are_close(old->mean * new->max, new->mean * old->max));
}

double median_error(const struct summary *summary) {
    double independent = fmin(summary->samples, MOST_INDEPENDENT_SAMPLES);
    return summary->noise_below / summary->median / STANDARD_ERRORS *
           sqrt(independent / summary->samples);
}

double noise_floor(uint32_t metric, bool is_steady) {
    return is_steady ? allowances[metric].steady_floor : allowances[metric].unsteady_floor;
}

// From the lower median's range to the higher one's, less `share` of the lower range's top. The new
// run's values are divided by `speed` first. Negative too if that changes which one is lower.
static double gap_between(const struct summary *old, const struct summary *new, double speed,
                          double share) {
    if (old->median < new->median)
        return (new->median - new->noise_below) / speed -
               (old->median + old->noise_above) * (1 + share);
    return old->median - old->noise_below - (new->median + new->noise_above) / speed * (1 + share);
}

bool change_stands_out(uint32_t metric, const struct summary *old, const struct summary *new,
                       const struct noise_settings *settings) {
    if (are_close(old->median, new->median))
        return false;
    bool is_steady = fmin(old->samples, new->samples) >= STEADY_SAMPLES;
    if (depends_on_machine(metric)) {
        bool is_told = is_steady && settings->speed > 0;
        double share = is_told ? settings->drift * untold_drift + settings->scatter
                               : settings->drift * allowances[metric].drift_factor;
        return fmin(gap_between(old, new, 1, share),
                    gap_between(old, new, is_told ? settings->speed : 1, share)) >
               noise_floor(metric, is_steady);
    }
    if (settings->is_heap_sampled && metric_is_of_heap(metric))
        return is_steady && gap_between(old, new, 1, 0) > 0;
    return gap_between(old, new, 1, 0) > 0 || moved_as_a_whole(old, new);
}

bool mean_stands_out(uint32_t metric, const struct summary *old, const struct summary *new) {
    // Where all instances of one run are equal, the program leaves nothing to chance.
    double error = old->stddev == 0 || new->stddev == 0
                       ? 0
                       : hypot(old->stddev / sqrt(old->samples), new->stddev / sqrt(new->samples));
    return !depends_on_machine(metric) && fmin(old->samples, new->samples) >= STEADY_SAMPLES &&
           !are_close(old->mean, new->mean) &&
           fabs(new->mean - old->mean) > STANDARD_ERRORS_OF_MEAN * error;
}
