// Every threshold that a verdict depends on. None is one of time: lengths are in work.
// docs/internals/leak-rules.md says how they are used.
#ifndef ANALYZE_MODEL_LEAKS_RULES_H
#define ANALYZE_MODEL_LEAKS_RULES_H

#include <stdint.h>

static const struct {
    uint64_t bytes_per_work, most_extra_work, least_events, repeating_instances;
    uint32_t least_steps, least_doublings, least_later_steps;
    double least_quarter, pace, later_pace, standard_errors;
    double later_starts[2], trifle, dip, tooth, tooth_over_rise, release, holding;
    double pause, next_doubling, pause_in_gaps, longest_shutdown;
    double minor_share, lasting_share, major_share, large_bytes, many_blocks;
    double building_share, new_code_share, later_code_share, new_code_frames;
    double offset_share, full_offset_share, left_behind_age;
} leak_rules = {
    // An interpreter takes its memory in a few large pieces, which must not vanish beside start-up.
    .bytes_per_work = 16 << 10,
    .most_extra_work = 64,     // a huge reservation is no long pause
    .least_events = 64,        // a shorter run shows no trend
    .repeating_instances = 16, // a span with as many is a unit of work

    // A steady rise:
    .least_steps = 8,          // goes up in this many slices,
    .least_doublings = 4,      // or in this many, if it is one block that is replaced;
    .least_quarter = 1.0 / 16, // gains this share in each quarter;
    .pace = 0.6,               // gains in its second half this much of what it did in its first;
    .later_pace = 0.85,        // after faster growth, more: any curve's tail looks straight,
    .least_later_steps = 16,   // and a few steps could do so by chance;
    .standard_errors = 4,      // and is more than sampling could make up.

    .later_starts = {0.125, 0.5}, // shares of a rise that are skipped, to look past a faster start

    // Shares of a curve's height:
    .trifle = 1.0 / 256,  // what a line's use at start-up leaves is not where its rise begins;
    .dip = 1.0 / 8,       // a smaller fall before the top is noise;
    .tooth = 1.0 / 16,    // a greater one makes it a saw,
    .tooth_over_rise = 4, // whose troughs say nothing if a tooth is this many times their rise.
    .release = 0.1,       // The shutdown has begun when this much of a rise is freed.
    .holding = 0.25,      // Above this, a site is holding memory.

    // It has not levelled off if it stood still for no more than:
    .pause = 1.0 / 8,     // this share of its length,
    .pause_in_gaps = 1.5, // or this many of its longest gap between steps.
    .next_doubling = 2,   // Each gap of a stepped rise is this many times the last.
    // More work after it than this share of its length may be a new phase.
    .longest_shutdown = 0.25,

    .minor_share = 0.1,      // of the work or of the peak: less is a detail of the run
    .lasting_share = 0.25,   // of the work: blocks that live for less are passing through
    .major_share = 0.5,      // of the work, or of a rise
    .large_bytes = 64 << 10, // any start-up can take less
    .many_blocks = 400,      // a shell copies fewer from its environment

    .building_share = 1.0 / 3, // of what a process allocates, that it keeps
    // Work that repeats reaches few new call sites:
    .new_code_share = 0.04,   // this share of those before it, in the second half of a rise,
    .later_code_share = 0.25, // and this share after the rise,
    .new_code_frames = 30,    // or else fewer than this.

    .offset_share = 0.25, // if the whole gains less of a site's rise, blocks only changed sites
    .full_offset_share = 0.75, // the same, for a site that had filled with more than it then gained
    .left_behind_age = 4,      // times the life of the freed blocks; in a cache or a queue it is 1
};

#endif
