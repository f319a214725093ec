// The sum of some groups of one process, as dense curves. A curve has a value at each boundary:
// boundary b is the start of slice b, and the last one is the end of the process.
#ifndef ANALYZE_MODEL_LEAKS_PROFILE_H
#define ANALYZE_MODEL_LEAKS_PROFILE_H

#include "analyze/model/leaks/history.h"

struct profile {
    const struct process_history *process;
    const struct activity *unit; // the span that repeats around it, or NULL; the caller sets it
    uint32_t end;                // the last boundary
    unsigned shift;

    // These leave out the lost blocks.
    struct block_sums sums;
    uint64_t live_blocks;
    double greatest_pile_bytes;  // the highest peak of one group
    double held[MAX_SLICES + 1]; // the least that was live in the slice
    // Live at the end, and allocated before the boundary.
    double unjudged[MAX_SLICES + 1];

    double led[MAX_SLICES + 1]; // likewise, of REMNANT_LED
    struct lost_sums lost;
    double lost_variance;
    uint64_t first_loss_ns, last_loss_ns;

    uint64_t time_ns[MAX_SLICES + 1]; // of the latest change before the boundary
};

void profile_build(const struct history *history, const uint32_t *groups, size_t count,
                   struct profile *profile);

double profile_work(const struct profile *profile, uint32_t boundary);
// The last boundary that is not after `work`, or the first.
uint32_t profile_boundary(const struct profile *profile, double work);
// What the process had done when it had done about `work`.
const struct progress *profile_progress(const struct profile *profile, double work);

#endif
