#include "analyze/model/diff/machine.h"

#include <math.h>

// A thread that loses its core is off it for about a time slice. Shorter instances mostly escape,
// so their median is clean; those of many slices all take their share of the stalls.
static const double stall_ns = 1e6;
static const double many_slices_ns = 20e6;
// Stalls that add less than this to a mean do not make up a tail.
static const double notable_stalls = 1.1;
// A quantile with fewer instances above it is one accident away from any value.
static const double least_tail_samples = 3;
// Stalls come in lumps, so one span's share of them is known only to this many standard errors.
static const double stall_errors = 4;
// Two runs of one span differ by this share even on a quiet machine.
static const double least_real_growth = 0.05;

static double clamp(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

bool can_witness(uint32_t metric, const struct witness *span) {
    double least = fmin(span->old.median, span->new.median);
    return least > 0 && (fmin(span->old.samples, span->new.samples) >= STEADY_SAMPLES ||
                         least >= noise_floor(metric, false));
}

static int compare_doubles(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// The factor that two thirds of them reach, on either side of 1; else 1. With `needs_second`,
// another must be near it: 1.1 and 1.3 are two changes, where 1.3 and 1.4 are one. Sorts them.
static double common_factor(double *factors, size_t count, bool needs_second) {
    qsort(factors, count, sizeof *factors, compare_doubles);
    size_t low = (count - 1) / 3, high = (2 * count - 1) / 3;
    if (factors[low] > 1 && (!needs_second || factors[low + 1] <= factors[low] * factors[low]))
        return factors[low];
    if (factors[high] < 1 && (!needs_second || factors[high - 1] >= factors[high] * factors[high]))
        return factors[high];
    return 1;
}

// Spans follow the machine unequally: one that sleeps, not at all. Unless half of them agree on the
// common factor, the machine may account for nearly the highest of the sorted ones.
static double highest_factor(const double *factors, size_t count, double common) {
    size_t agreeing = 0;
    for (size_t i = 0; i < count; i++)
        agreeing += fabs(factors[i] / common - 1) <= least_real_growth;
    size_t nearly_last = count - 2 - (count - 2) / 10;
    return 2 * agreeing >= count ? common : fmax(factors[nearly_last], common);
}

// 1 if a snapshot lacks the mean.
static double tail_growth(const struct summary *old, const struct summary *new) {
    double growth = new->mean / new->median / (old->mean / old->median);
    return isfinite(growth) && growth > 0 ? growth : 1;
}

// The variance that the body of the distribution does not explain, for each nanosecond.
static double jitter_of(const struct summary *span) {
    double body = span->p90 - span->median;
    return span->median < stall_ns
               ? fmax((span->stddev * span->stddev - body * body) / span->mean, 0)
               : 0;
}

// The factor by which stalls can have raised a mean at the most: each adds its square to the
// variance.
static double most_stalls(const struct summary *span) {
    return fmax(
        span->mean / fmax(span->mean - span->stddev * span->stddev / stall_ns, span->median), 1);
}

// How far a span's share of the stalls may be from the common one, as a factor.
static double stall_reach(const struct machine *machine, const struct summary *old,
                          const struct summary *new) {
    return 1 + stall_errors * sqrt(fmax(machine->jitter_ns[0] / (old->mean * old->samples) +
                                            machine->jitter_ns[1] / (new->mean *new->samples),
                                        0));
}

// The part of a mean's growth that is put down to stalls: no more than the span shows, and than the
// other spans make likely.
static double stalls_in(const struct machine *machine, const struct summary *old,
                        const struct summary *new) {
    double reach = stall_reach(machine, old, new), common = machine->stalls;
    // Without any stall, a machine that slows down for a part of the run lifts the means too.
    double phases = clamp(common, 1, 1 + machine->drift / 2);
    return clamp(tail_growth(old, new),
                 fmin(fmin(common, 1), fmax(common / reach, 1 / most_stalls(old))),
                 fmax(phases, fmin(common * reach, most_stalls(new))));
}

static void sum_stalls(struct machine *machine, const struct witness *witnesses) {
    double with = 0, without = 0;
    for (const struct witness *span = witnesses; span < witnesses + machine->witness_count;
         span++) {
        with += span->new.mean * span->new.samples;
        without += span->new.mean * span->new.samples / stalls_in(machine, &span->old, &span->new);
        if (span->new.median < stall_ns && span->new.max > 2 * stall_ns)
            machine->longest_stall_ns = fmax(machine->longest_stall_ns, span->new.max);
    }
    machine->overall_stalls = without > 0 ? with / without : 1;
}

struct machine machine_estimate(uint32_t metric, const struct witness *witnesses, size_t count,
                                double drift) {
    struct machine machine = {count,        drift,       .common = 1,        .speed = 1,
                              .highest = 1, .stalls = 1, .overall_stalls = 1};
    if (!machine_is_known(&machine) || drift == 0)
        return machine;
    double *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = witnesses[i].new.median / witnesses[i].old.median;
    machine.common = common_factor(values, count, true);
    machine.highest = highest_factor(values, count, machine.common);
    machine.speed = machine_is_beyond_drift(&machine) ? 1 : fmax(machine.common, 1 / (1 + drift));
    for (size_t i = 0; i < count; i++)
        values[i] = tail_growth(&witnesses[i].old, &witnesses[i].new);
    machine.stalls = common_factor(values, count, false);
    for (size_t side = 0; metric == METRIC_TIME && side < 2; side++) {
        for (size_t i = 0; i < count; i++)
            values[i] = jitter_of(side ? &witnesses[i].new : &witnesses[i].old);
        qsort(values, count, sizeof *values, compare_doubles);
        machine.jitter_ns[side] = values[(count - 1) / 3];
    }
    free(values);
    if (metric == METRIC_TIME)
        sum_stalls(&machine, witnesses);
    return machine;
}

// Two standard errors of the growth, which are too many if both runs did the same uneven work. Then
// the lower ends of the medians' ranges grow as the medians do. The upper ends follow the stalls.
static double growth_error(const struct summary *old, const struct summary *new) {
    if (old->median <= old->noise_below || new->median <= 0)
        return 0;
    double disagreement =
        (1 - new->noise_below / new->median) / (1 - old->noise_below / old->median);
    return fmin(2 * hypot(median_error(old), median_error(new)), fabs(disagreement - 1));
}

// The factor by which a handful of slow instances can have raised the mean. Nine that are equally
// slow add three standard errors.
static double accidents(const struct summary *old, const struct summary *new) {
    double old_spread = old->stddev * new->median / old->median;
    double added =
        3 * sqrt(fmax(new->stddev *new->stddev - old_spread *old_spread, 0) / new->samples);
    return added < new->mean ? new->mean / (new->mean - added) : INFINITY;
}

struct slowdown machine_slowdown(const struct machine *machine, const struct quantity *quantity,
                                 const struct summary *old, const struct summary *new) {
    enum statistic statistic = quantity->statistic;
    bool is_sum = statistic_is_sum(statistic);
    bool is_tail = statistic == P90 || statistic == P99 || statistic == MAXIMUM;
    double samples = fmin(old->samples, new->samples);
    double above = samples * (statistic == P90 ? 0.1 : statistic == P99 ? 0.01 : 0);
    bool is_steady = is_tail ? above >= least_tail_samples : samples >= STEADY_SAMPLES;
    uint32_t metric = quantity->metric == METRIC_CORRECTED_TIME ? METRIC_TIME : quantity->metric;
    struct slowdown slowdown = {
        .speed = machine->speed,
        .stalls = 1,
        .most = is_tail && machine->stalls >= notable_stalls ? INFINITY : machine->highest,
        .error = growth_error(old, new),
        .floor = fmax(noise_floor(metric, is_steady), least_real_growth * old->median),
        .is_old_value_stalled = is_tail && machine->stalls < 1 / notable_stalls,
    };
    if (!machine_is_known(machine))
        slowdown.floor = fmax(slowdown.floor, machine->drift * (is_sum ? old->mean : old->median));
    if (!is_steady) // one instance may have been stalled several times
        slowdown.floor = fmax(slowdown.floor, stall_errors * machine->longest_stall_ns);
    double overall = machine->overall_stalls;
    double high = fmax(fmax(machine->stalls, overall) * stall_reach(machine, old, new), 1);
    bool is_long = metric == METRIC_TIME && fmax(old->median, new->median) >= stall_ns;
    if (is_long) {
        double exposed_ns = fmin(old->median, new->median) * (is_sum ? samples : 1);
        slowdown.stalls = exposed_ns >= many_slices_ns ? overall : fmin(overall, 1);
    } else if (is_sum && !quantity->is_self) {
        slowdown.stalls = fmax(stalls_in(machine, old, new), fmin(tail_growth(old, new), overall));
    }
    double by_accident =
        is_sum ? fmin(tail_growth(old, new), fmax(machine->stalls, 1) * accidents(old, new)) : 0;
    slowdown.most *= fmax(is_long || quantity->is_self ? high : slowdown.stalls, by_accident);
    slowdown.stalls = fmin(slowdown.stalls, 1 + 2 * machine->drift);
    slowdown.floor *= statistic == TOTAL ? new->samples : 1;
    return slowdown;
}

struct noise_settings machine_noise(const struct machine *machine, const struct summary *new) {
    bool has_stalls = fmax(machine->stalls, 1 / machine->stalls) >= notable_stalls ||
                      fmax(machine->jitter_ns[0], machine->jitter_ns[1]) > stall_ns / 10;
    bool is_told = machine_is_known(machine) && machine->speed == machine->common &&
                   !(has_stalls && new->median >= stall_ns);
    return (struct noise_settings){.drift = machine->drift,
                                   .speed = is_told ? machine->speed : 0,
                                   .scatter = machine->highest / machine->common - 1};
}
