#include "analyze/model/stats/distribution.h"

#include "analyze/support/memory.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { FIRST_BINS = 4, VALUE_BITS = 64, LOGARITHMIC_RATIO = 20 };
// Hints follow the bins, once those are too many to search quickly. Each is where a key with that
// hash was found last.
enum { HINTS_A_BIN = 4, MOST_UNHINTED_BINS = 16 };

struct value_bin {
    int64_t key; // the value nearest to zero that it can hold
    uint64_t count;
};

static uint64_t magnitude_of(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

// The low bits in which the values of one bin differ.
static uint64_t shared_mask(int64_t value, unsigned dropped_bits) {
    if (value == 0 || dropped_bits == 0)
        return 0;
    return UINT64_MAX >> __builtin_clzll(magnitude_of(value)) >> (VALUE_BITS - dropped_bits);
}

static int64_t key_of(int64_t value, unsigned dropped_bits) {
    uint64_t kept = magnitude_of(value) & ~shared_mask(value, dropped_bits);
    return (int64_t)(value < 0 ? -kept : kept);
}

static int64_t middle_of(const struct distribution *distribution, const struct value_bin *bin) {
    uint64_t half = (shared_mask(bin->key, distribution->dropped_bits) + 1) / 2;
    int64_t middle = bin->key + (int64_t)half;
    if (bin->key < 0 && __builtin_sub_overflow(bin->key, (int64_t)half, &middle))
        middle = INT64_MIN;
    if (middle < distribution->min)
        return distribution->min;
    return middle > distribution->max ? distribution->max : middle;
}

// The first bin whose key is not less. Written without a branch on the data, which is random.
static size_t find_bin(const struct distribution *distribution, int64_t key) {
    const struct value_bin *first = distribution->bins;
    for (size_t left = distribution->bin_count; left > 1; left -= left / 2)
        first += first[left / 2 - 1].key < key ? left / 2 : 0;
    return (size_t)(first - distribution->bins) + (first->key < key);
}

static void drop_a_bit(struct distribution *distribution) {
    struct value_bin *bins = distribution->bins;
    size_t kept = 0;
    distribution->dropped_bits++;
    for (size_t i = 0; i < distribution->bin_count; i++) {
        int64_t key = key_of(bins[i].key, distribution->dropped_bits);
        if (kept && bins[kept - 1].key == key)
            bins[kept - 1].count += bins[i].count;
        else
            bins[kept++] = (struct value_bin){key, bins[i].count};
    }
    distribution->bin_count = (uint16_t)kept;
}

static void make_room(struct distribution *distribution, size_t *spare_bins) {
    size_t capacity = distribution->bin_capacity;
    if (capacity >= ASSURED_BINS) {
        bool can_grow = capacity < MAX_BINS && *spare_bins >= capacity;
        // With one bit left there is a bin for each power of two and sign: 128 hold them all.
        if (!can_grow && distribution->dropped_bits < VALUE_BITS - 1) {
            drop_a_bit(distribution);
            return;
        }
        *spare_bins -= can_grow ? capacity : 0;
    }
    capacity *= 2;
    size_t hint_bytes = capacity > MOST_UNHINTED_BINS ? HINTS_A_BIN * sizeof(uint16_t) : 0;
    distribution->bins =
        xreallocarray(distribution->bins, capacity, sizeof(struct value_bin) + hint_bytes);
    memset(distribution->bins + capacity, 0, capacity * hint_bytes);
    distribution->bin_capacity = (uint16_t)capacity;
}

static inline size_t find_bin_by_hint(struct distribution *distribution, int64_t key) {
    size_t capacity = distribution->bin_capacity;
    if (capacity <= MOST_UNHINTED_BINS)
        return find_bin(distribution, key);
    uint64_t hash = (uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    uint16_t *hint =
        (uint16_t *)(distribution->bins + capacity) + (hash * capacity * HINTS_A_BIN >> 32);
    if (*hint >= distribution->bin_count || distribution->bins[*hint].key != key)
        *hint = (uint16_t)find_bin(distribution, key);
    return *hint;
}

static void add_to_bin(struct distribution *distribution, int64_t value, uint64_t times,
                       size_t *spare_bins) {
    if (!distribution->bins) {
        distribution->bins = xcalloc(FIRST_BINS, sizeof(struct value_bin));
        distribution->bins[0] = (struct value_bin){distribution->min, distribution->count};
        distribution->bin_count = 1;
        distribution->bin_capacity = FIRST_BINS;
    }
    for (;; make_room(distribution, spare_bins)) {
        int64_t key = key_of(value, distribution->dropped_bits);
        size_t place = find_bin_by_hint(distribution, key);
        struct value_bin *bin = &distribution->bins[place];
        if (place < distribution->bin_count && bin->key == key) {
            bin->count += times;
            return;
        }
        if (distribution->bin_count < distribution->bin_capacity) {
            memmove(bin + 1, bin, (distribution->bin_count++ - place) * sizeof *bin);
            *bin = (struct value_bin){key, times};
            return;
        }
    }
}

void distribution_add(struct distribution *distribution, int64_t value, uint64_t times,
                      size_t *spare_bins) {
    if (times == 0)
        return;
    if (distribution->count == 0)
        distribution->min = distribution->max = value;
    if (distribution->bins || value != distribution->min) {
        add_to_bin(distribution, value, times, spare_bins);
        // Welford's update, which does not cancel as a sum of squares does.
        double before = (double)(int64_t)distribution->count, added = (double)(int64_t)times;
        double excess = (double)value * before - distribution->sum;
        distribution->squared_deviations += excess * excess * added / (before * (before + added));
        distribution->min = value < distribution->min ? value : distribution->min;
        distribution->max = value > distribution->max ? value : distribution->max;
    }
    distribution->count += times;
    distribution->sum += (double)value * (double)times;
}

void distribution_release(struct distribution *distribution) {
    free(distribution->bins);
    *distribution = (struct distribution){0};
}

double distribution_mean(const struct distribution *distribution) {
    return distribution->sum / (double)distribution->count;
}

double distribution_stddev(const struct distribution *distribution) {
    return sqrt(distribution->squared_deviations / (double)distribution->count);
}

static double value_at_rank(const struct distribution *distribution, uint64_t rank) {
    if (rank == 0 || !distribution->bins)
        return (double)distribution->min;
    if (rank >= distribution->count - 1)
        return (double)distribution->max;
    const struct value_bin *bin = distribution->bins;
    for (; rank >= bin->count; bin++)
        rank -= bin->count;
    return (double)middle_of(distribution, bin);
}

double distribution_quantile(const struct distribution *distribution, double fraction) {
    double position = fraction * (double)(distribution->count - 1);
    uint64_t rank = (uint64_t)position;
    double below = value_at_rank(distribution, rank);
    return below + (value_at_rank(distribution, rank + 1) - below) * (position - (double)rank);
}

double distribution_error(const struct distribution *distribution) {
    return distribution->dropped_bits ? ldexp(1, distribution->dropped_bits - VALUE_BITS) : 0;
}

// The last value of bar `number`, counted from 1, which is not the last bar.
static int64_t bar_end(const struct distribution *distribution, size_t number, size_t bar_count) {
    int64_t min = distribution->min;
    int64_t max = distribution->max;
    if (min > 0 && max / min >= LOGARITHMIC_RATIO) {
        double ratio = (double)max / (double)min;
        return (int64_t)((double)min * pow(ratio, (double)number / (double)bar_count));
    }
    __int128 width = ((__int128)max - min) / (__int128)bar_count + 1;
    __int128 end = min + width * (__int128)number - 1;
    return end < max ? (int64_t)end : max;
}

size_t distribution_histogram(const struct distribution *distribution, struct histogram_bar *bars,
                              size_t max_bars) {
    size_t count = 0;
    size_t next_bin = 0;
    int64_t low = distribution->min;
    for (size_t number = 1; number <= max_bars; number++) {
        int64_t high =
            number < max_bars ? bar_end(distribution, number, max_bars) : distribution->max;
        if (high < low)
            continue;
        struct histogram_bar *bar = &bars[count++];
        *bar = (struct histogram_bar){low, high, distribution->bins ? 0 : distribution->count};
        while (distribution->bins && next_bin < distribution->bin_count &&
               middle_of(distribution, &distribution->bins[next_bin]) <= high)
            bar->count += distribution->bins[next_bin++].count;
        if (high >= distribution->max)
            break;
        low = high + 1;
    }
    return count;
}
