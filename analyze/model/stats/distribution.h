// Any number of whole numbers, summed up in bounded memory. The count, mean, standard deviation and
// extremes are exact. Each distinct value has a bin of its own until there are too many; then
// values that share their leading bits share a bin, and quantiles are estimates with a known bound.
#ifndef ANALYZE_MODEL_STATS_DISTRIBUTION_H
#define ANALYZE_MODEL_STATS_DISTRIBUTION_H

#include <stddef.h>
#include <stdint.h>

// Every distribution may have the first number of bins, and up to the second while a budget lasts.
enum { ASSURED_BINS = 64, MAX_BINS = 1024 };

// All zero is empty.
struct distribution {
    uint64_t count;
    int64_t min;
    int64_t max;
    double sum;

    double squared_deviations; // the rest is private
    struct value_bin *bins;    // in order; none while all values are equal
    uint16_t bin_count;
    uint16_t bin_capacity;
    uint8_t dropped_bits; // of the 64 that a value keeps from its leading one
};

// Adds `value` so many `times`. Bins past ASSURED_BINS are taken from `spare_bins`.
void distribution_add(struct distribution *distribution, int64_t value, uint64_t times,
                      size_t *spare_bins);
void distribution_release(struct distribution *distribution);

// Most metrics of most spans never vary.
static inline void distribution_add_one(struct distribution *distribution, int64_t value,
                                        size_t *spare_bins) {
    if (distribution->bins || value != distribution->min || !distribution->count)
        return distribution_add(distribution, value, 1, spare_bins);
    distribution->count++;
    distribution->sum += (double)value;
}

// The rest needs at least one value.
double distribution_mean(const struct distribution *distribution);
double distribution_stddev(const struct distribution *distribution); // of the population
// For a `fraction` from 0 to 1; interpolates between the two nearest values.
double distribution_quantile(const struct distribution *distribution, double fraction);
// The most by which a quantile can be off, as a share of it; 0 while they are exact.
double distribution_error(const struct distribution *distribution);

struct histogram_bar {
    int64_t low; // both ends are in it
    int64_t high;
    uint64_t count;
};

// Fills at most `max_bars` adjoining bars from the minimum to the maximum, and returns how many.
// They are equally wide, or grow by one ratio where the values are positive and far apart. The
// counts add up to the distribution's; a shared bin goes to the bar that holds its middle.
size_t distribution_histogram(const struct distribution *distribution, struct histogram_bar *bars,
                              size_t max_bars);

#endif
