// The sizes and the lifetimes of blocks, in bins that double. Its size is fixed.
#ifndef ANALYZE_MODEL_BLOCKS_HISTOGRAM_H
#define ANALYZE_MODEL_BLOCKS_HISTOGRAM_H

#include "analyze/model/analysis.h"

enum { HISTOGRAM_BINS = 66 };

// Heap events are timed to about 2 us, so every lifetime up to this shares one bin.
enum { SHORTEST_LIFETIME_NS = 4096 };

struct histogram_bin {
    uint64_t blocks;
    uint64_t bytes;
    uint64_t live_blocks; // of `blocks`; by size only
};

struct histogram {
    struct histogram_bin sizes[HISTOGRAM_BINS];
    struct histogram_bin lifetimes[HISTOGRAM_BINS]; // of the blocks that were freed
    struct histogram_bin all;
    struct histogram_bin live;
    struct histogram_bin lost; // in an exec, or with a free that was missed
};

struct histogram_choice {
    const char *focus; // only blocks allocated at or below this span path; or NULL
    // Only blocks with this in their stack: FILE:LINE, or a pattern (see pattern.h) of a function
    // or a file; or NULL.
    const char *site;
};

// A bin holds the values from its least to its greatest: 0, 1, 2, 3-4, 5-8, 9-16...
uint64_t histogram_bin_least(size_t bin);
uint64_t histogram_bin_greatest(size_t bin);

// Replays the trace, twice with a focus. It is an error if there is no such span or site.
bool histogram_collect(struct histogram *histogram, struct analysis *analysis,
                       const struct histogram_choice *choice, struct error *error);

#endif
