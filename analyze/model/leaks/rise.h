// The facts about a site's growth: the stretches over which its curves rose, and what the process
// did meanwhile and afterwards. It judges nothing. Lengths are in work.
#ifndef ANALYZE_MODEL_LEAKS_RISE_H
#define ANALYZE_MODEL_LEAKS_RISE_H

#include "analyze/model/leaks/profile.h"

// A step is a slice in which the curve goes up for good. All zero is no rise.
struct rise {
    uint32_t start, end; // boundaries: before the first step, and after the last
    uint32_t steps;
    double bytes;
    double quarters[4];   // what it gained in each
    double earlier_bytes; // what the curve had gained before it
    double greatest_fall; // of the curve, before the rise's end
    double length, longest_gap;
    double pause; // from its end until a tenth of it was freed, or the process ended
    double rest;  // from its end until the process ended
};

// Where a curve is highest before the shutdown brings it down.
uint32_t find_top(const struct profile *profile, const double *curve);
// The bottom of the last tooth before `top`, or 0 if the curve is no saw.
uint32_t find_last_trough(const double *curve, uint32_t top);
// Where a curve leaves the trifle at which it had long stayed, or 0.
uint32_t find_onset(const double *curve, uint32_t top);

// Measures the steps between boundaries `from` and `top`, but for those in the first `skipped`
// share of their stretch.
struct rise measure_rise(const struct profile *profile, const double *curve, uint32_t from,
                         uint32_t top, double skipped);

// What the whole process did during a rise.
struct surroundings {
    double kept_share;         // of the bytes that it allocated
    double frames;             // call sites that it had reached by the end
    double new_frames;         // those that it first reached in the second half
    double later_frames;       // and how many more it reached afterwards
    double late_heap_gain;     // in the second half; may be negative
    double late_earlier_frees; // likewise, of blocks from before a late start
};

struct surroundings measure_surroundings(const struct profile *profile, const struct rise *rise);

// The mean age, at the site's last allocation, of the bytes that are live at the end, over the mean
// life of the freed ones. 0 if there are none of either.
double relative_age(const struct profile *profile);

// The most that the site held for any length of time, and the work for which it held much of that.
double greatest_level(const struct profile *profile);
double holding_work(const struct profile *profile);

#endif
