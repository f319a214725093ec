#include "analyze/model/stats/summary.h"

#include <math.h>

enum {
    STANDARD_ERRORS = 3,
    // Neighbouring instances share the machine's state, so more of them say no more about another
    // run. With this many, the median's range is from the first quartile to the third.
    MOST_INDEPENDENT_SAMPLES = 36,
    // With fewer, one preemption or a cold cache can be the median.
    STEADY_SAMPLES = 10,
};

// What two runs of one program differ by, beyond what either shows. Metrics that the program alone
// decides have no entry.
static const struct allowance {
    double drift_factor;
    double steady_floor;
    double unsteady_floor;
} allowances[FIRST_COUNTER] = {
    [METRIC_TIME] = {1, 100, 10e6},         [METRIC_CPU_TIME] = {1, 100, 10e6},
    [METRIC_CYCLES] = {1, 300, 3e6},        [METRIC_INSTRUCTIONS] = {0.05, 10, 1e5},
    [METRIC_CACHE_MISSES] = {2, 20, 1e4},   [METRIC_BRANCH_MISSES] = {1, 10, 1e4},
    [METRIC_PAGE_FAULTS] = {0.05, 1, 32},   [METRIC_USER_FAULTS] = {0.05, 1, 32},
    [METRIC_CONTEXT_SWITCHES] = {2, 2, 20}, [METRIC_IPC] = {1, 0.05, 0.5},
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
        .min = metric_scaled(metric, (double)distribution->min),
        .max = metric_scaled(metric, (double)distribution->max),
        .median = metric_scaled(metric, median),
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

bool change_stands_out(uint32_t metric, const struct summary *old, const struct summary *new,
                       const struct noise_settings *settings) {
    if (are_close(old->median, new->median))
        return false;
    const struct summary *lower = old->median < new->median ? old : new;
    const struct summary *higher = lower == old ? new : old;
    double top = lower->median + lower->noise_above;
    double gap = higher->median - higher->noise_below - top;
    bool is_steady = fmin(old->samples, new->samples) >= STEADY_SAMPLES;
    if (depends_on_machine(metric)) {
        const struct allowance *allowance = &allowances[metric];
        return gap > top * settings->drift * allowance->drift_factor +
                         (is_steady ? allowance->steady_floor : allowance->unsteady_floor);
    }
    if (settings->is_heap_sampled && metric_is_of_heap(metric))
        return is_steady && gap > 0;
    return gap > 0 || moved_as_a_whole(old, new);
}
