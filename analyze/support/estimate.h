// How far the truth may be from a sampled trace's estimate, as a 95% interval.
#ifndef ANALYZE_SUPPORT_ESTIMATE_H
#define ANALYZE_SUPPORT_ESTIMATE_H

#include <math.h>
#include <stdint.h>

#define STANDARD_ERRORS_FOR_95_PERCENT 1.96

static inline double margin_below(double variance) {
    return STANDARD_ERRORS_FOR_95_PERCENT * sqrt(variance);
}

// The variance comes from the samples, so it knows nothing of blocks that none of them hit. Each
// such byte, and so each such block, adds at most the interval to it. This is the margin m that
// equals margin_below(variance + m * interval): 3.84 intervals when nothing was sampled.
static inline double margin_above(double variance, uint64_t interval_bytes) {
    double half = STANDARD_ERRORS_FOR_95_PERCENT * STANDARD_ERRORS_FOR_95_PERCENT *
                  (double)interval_bytes / 2;
    return half + hypot(half, margin_below(variance));
}

// For a sum of bytes whose variance was not kept. A block of size s, sampled at the interval R,
// adds s^2 / (e^(s/R) - 1), which is at most s R.
static inline double widest_variance(double bytes, uint64_t interval_bytes) {
    return bytes * (double)interval_bytes;
}

static inline uint64_t upper_bound(uint64_t estimate, double variance, uint64_t interval_bytes) {
    double bound = ceil((double)estimate + margin_above(variance, interval_bytes));
    return bound < 0x1p64 ? (uint64_t)bound : UINT64_MAX;
}

#endif
