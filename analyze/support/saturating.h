// Sums of sizes. A pool may report blocks of any size, so a sum can pass 2^64. It then stays at
// SATURATED, where a wrapped one would look small and right.
#ifndef ANALYZE_SUPPORT_SATURATING_H
#define ANALYZE_SUPPORT_SATURATING_H

#include <stdint.h>

#define SATURATED UINT64_MAX

static inline uint64_t saturating_sum(uint64_t first, uint64_t second) {
    uint64_t sum;
    return __builtin_add_overflow(first, second, &sum) ? SATURATED : sum;
}

static inline void add_saturating(uint64_t *sum, uint64_t part) {
    *sum = saturating_sum(*sum, part);
}

// The parts of a saturated sum can add up to more than it.
static inline void subtract_saturating(uint64_t *rest, uint64_t part) {
    *rest = *rest > part ? *rest - part : 0;
}

static inline int64_t saturating_signed(uint64_t value) {
    return value < INT64_MAX ? (int64_t)value : INT64_MAX;
}

#endif
