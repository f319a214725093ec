#include "analyze/model/leaks/rise.h"

#include <math.h>

enum { MANY_STEPS = 32 };

// The slices in which a curve goes up.
struct steps {
    const struct clock *clock;
    enum axis axis;
    const double *curve;
    uint32_t slices[MAX_SLICES];
    uint32_t count;
};

double axis_position(const struct clock *clock, enum axis axis, uint32_t boundary) {
    const struct slice *slices = clock->slices.items;
    if (axis == AXIS_WORK)
        return (double)slices[boundary].start_work;
    return (double)(boundary ? slices[boundary - 1].end_ns : slices[0].start_ns);
}

// The same, but after any pause that comes before the slice.
static double slice_start(const struct clock *clock, enum axis axis, uint32_t slice) {
    const struct slice *at = &clock->slices.items[slice];
    return (double)(axis == AXIS_WORK ? at->start_work : at->start_ns);
}

uint32_t rise_boundary(const struct clock *clock, const struct rise *rise, double fraction) {
    double position = slice_start(clock, rise->axis, rise->start) + fraction * rise->length;
    uint32_t boundary = rise->start;
    while (boundary < rise->end && axis_position(clock, rise->axis, boundary) < position)
        boundary++;
    return boundary;
}

static void find_steps(struct steps *steps, uint32_t end) {
    for (uint32_t slice = 0; slice < end; slice++)
        if (steps->curve[slice + 1] > steps->curve[slice])
            steps->slices[steps->count++] = slice;
}

static double step_start(const struct steps *steps, uint32_t step) {
    return slice_start(steps->clock, steps->axis, steps->slices[step]);
}

static double value_at(const struct steps *steps, double position) {
    uint32_t step = 0;
    while (step + 1 < steps->count && step_start(steps, step + 1) <= position)
        step++;
    uint32_t slice = steps->slices[step];
    double from = step_start(steps, step);
    double to = axis_position(steps->clock, steps->axis, slice + 1);
    double done = position >= to ? 1 : position <= from ? 0 : (position - from) / (to - from);
    return steps->curve[slice] + done * (steps->curve[slice + 1] - steps->curve[slice]);
}

// False if it is too brief to mean anything.
static bool measure_from(const struct steps *steps, uint32_t first, struct rise *rise) {
    const struct clock *clock = steps->clock;
    enum axis axis = steps->axis;
    *rise =
        (struct rise){axis, steps->slices[first], steps->slices[steps->count - 1] + 1, 0, 0, 0, 0};
    rise->bytes = steps->curve[rise->end] - steps->curve[rise->start];
    rise->length = axis_position(clock, axis, rise->end) - step_start(steps, first);
    if (rise->length <= (axis == AXIS_TIME ? MIN_TIMED_NS : 0))
        return false;
    rise->share = rise->length /
                  (axis_position(clock, axis, clock_end(clock)) - axis_position(clock, axis, 0));
    for (uint32_t step = first + 1; step < steps->count; step++)
        rise->longest_gap =
            fmax(rise->longest_gap, step_start(steps, step) - step_start(steps, step - 1));
    return true;
}

static bool is_steady(const struct steps *steps, uint32_t first, const struct rise *rise) {
    double start = step_start(steps, first);
    double before_bytes = steps->curve[rise->start];
    double halves[2] = {0, 0};
    double level = before_bytes;
    for (int quarter = 0; quarter < 4; quarter++) {
        double gain = value_at(steps, start + rise->length * (quarter + 1) / 4) - level;
        if (gain < rise->bytes / 16)
            return false;
        level += gain;
        halves[quarter / 2] += gain;
    }
    // The end of any curve that flattens looks straight, so what follows faster growth must be long
    // and must not slow down.
    uint32_t count = steps->count - first;
    double before_length = start - step_start(steps, 0);
    if (before_bytes > rise->bytes / 4 &&
        before_bytes * rise->length > 1.5 * rise->bytes * before_length)
        return rise->share >= 0.5 && count >= MANY_STEPS && halves[1] >= 0.85 * halves[0];
    double chance = count < MANY_STEPS ? rise->bytes / sqrt(count) / 2 : 0;
    return halves[1] + chance >= 0.6 * halves[0];
}

bool find_steady_rise(const struct clock *clock, enum axis axis, const double *curve, uint32_t end,
                      struct rise *rise) {
    struct steps steps = {.clock = clock, .axis = axis, .curve = curve};
    find_steps(&steps, end);
    for (uint32_t first = 0; first + MIN_STEPS <= steps.count; first++)
        if (measure_from(&steps, first, rise) && is_steady(&steps, first, rise))
            return true;
    return false;
}

bool find_doubling(const struct clock *clock, enum axis axis, const double *curve, uint32_t end,
                   struct rise *rise) {
    struct steps steps = {.clock = clock, .axis = axis, .curve = curve};
    find_steps(&steps, end);
    if (steps.count < MIN_DOUBLINGS || !measure_from(&steps, 0, rise))
        return false;
    // Its size must have kept in proportion to the work, within the factor of a step or two.
    double start = step_start(&steps, 0);
    double top = curve[rise->end];
    double near_half = value_at(&steps, start + 0.45 * rise->length);
    double factor = top / fmax(value_at(&steps, start + 0.85 * rise->length), 1);
    if (near_half > 0.6 * top || near_half < top / 20 || factor < 1.2 || factor > 5)
        return false;
    rise->longest_gap = rise->length * (fmin(factor, 2.5) - 1);
    return true;
}
