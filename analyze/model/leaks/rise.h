// The shapes of growth: finds the stretch over which a curve rose steadily, or by ever larger
// steps. A curve has a value for each boundary of a clock, and never falls.
#ifndef ANALYZE_MODEL_LEAKS_RISE_H
#define ANALYZE_MODEL_LEAKS_RISE_H

#include "analyze/model/leaks/clock.h"

enum axis { AXIS_WORK, AXIS_TIME };

// A rise takes at least this many slices in which the curve goes up.
enum { MIN_STEPS = 8, MIN_DOUBLINGS = 4 };
// Over less than this, time says more about the scheduler than about the program.
#define MIN_TIMED_NS 2e8

struct rise {
    enum axis axis;
    uint32_t start, end; // boundaries: before its first step, and after its last
    double bytes;
    double length;      // on its axis
    double share;       // of the whole run
    double longest_gap; // between steps; of a doubling, the gap to expect next
};

// Where a boundary is. In time, that is the end of the slice before it.
double axis_position(const struct clock *clock, enum axis axis, uint32_t boundary);
// The first boundary that is at least `fraction` of the way through the rise.
uint32_t rise_boundary(const struct clock *clock, const struct rise *rise, double fraction);

// Both look for a rise that ends with the curve's last step up to boundary `end`. The first finds
// the longest.
bool find_steady_rise(const struct clock *clock, enum axis axis, const double *curve, uint32_t end,
                      struct rise *rise);
bool find_doubling(const struct clock *clock, enum axis axis, const double *curve, uint32_t end,
                   struct rise *rise);

#endif
