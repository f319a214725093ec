// How the machine differed between two runs, told by what most spans have in common: a change to
// the program moves a few spans, and a slower machine moves them all. docs/reference/limits.md
// gives the rule in words.
#ifndef ANALYZE_MODEL_DIFF_MACHINE_H
#define ANALYZE_MODEL_DIFF_MACHINE_H

#include "analyze/model/diff/quantity.h"
#include "analyze/model/stats/summary.h"

// A span that speaks for the machine. None is inside another.
struct witness {
    struct summary old, new;
};

// Factors are the new run's over the old one's, so 1 is no difference.
struct machine {
    size_t witness_count;
    double drift;            // the most that the user lets the speed differ by, as a share
    double common;           // what most medians were multiplied by
    double speed;            // the part of `common` that is taken as the machine's
    double highest;          // the most that it may have done to any one span
    double stalls;           // what most means were multiplied by beyond their medians
    double overall_stalls;   // the factor by which stalls raised all witnesses together
    double longest_stall_ns; // in the new run
    double jitter_ns[2]; // old and new: the variance that stalls add to each nanosecond of a span
};

bool can_witness(uint32_t metric, const struct witness *span);
struct machine machine_estimate(uint32_t metric, const struct witness *witnesses, size_t count,
                                double drift);

static inline bool machine_is_known(const struct machine *machine) {
    return machine->witness_count >= 2;
}

static inline bool machine_is_beyond_drift(const struct machine *machine) {
    return machine->common > (1 + machine->drift) * (1 + 1e-9);
}

// What the machine multiplied one span's value by.
struct slowdown {
    double speed;
    double stalls;
    double most;  // both together, at the most
    double error; // by which the span's own spread leaves its growth open, as a share
    double floor; // growth up to this amount can be chance, whatever the rest
    bool is_old_value_stalled;
};

struct slowdown machine_slowdown(const struct machine *machine, const struct quantity *quantity,
                                 const struct summary *old, const struct summary *new);
// For change_stands_out.
struct noise_settings machine_noise(const struct machine *machine, const struct summary *new);

#endif
