#include "analyze/model/leaks/rise.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { SLICES = 100 };

// Looks for a rise in `shape`, a function of the share of the work done.
static bool find(double (*shape)(double), bool is_doubling, struct rise *rise) {
    struct clock clock = {.work = SLICES * 10};
    double curve[SLICES + 1];
    for (uint64_t b = 0; b <= SLICES; b++) {
        ARRAY_PUSH(&clock.slices, (struct slice){.start_work = b * 10});
        curve[b] = shape((double)b / SLICES);
    }
    bool is_found =
        (is_doubling ? find_doubling : find_steady_rise)(&clock, AXIS_WORK, curve, SLICES, rise);
    free(clock.slices.items);
    return is_found;
}

static double late_line(double done) {
    return fmax(done - 0.75, 0) * 4000;
}

static double saturation(double done) {
    return 1000 * (1 - exp(-2 * done));
}

static double jump_then_line(double done) {
    return done > 0 ? 1e6 + 1000 * done : 0;
}

static double doubling(double done) {
    return done > 0 ? exp2(ceil(log2(done * 1024))) : 0;
}

static double logarithm(double done) {
    return done > 0 ? 100 + ceil(log2(done * 1024)) : 0;
}

TEST(late_rise_is_measured_from_its_start) {
    struct rise rise;
    CU_ASSERT_FATAL(find(late_line, false, &rise));
    CU_ASSERT_EQUAL(rise.start, 75);
    CU_ASSERT_DOUBLE_EQUAL(rise.bytes, 1000, 1e-6);
    CU_ASSERT_DOUBLE_EQUAL(rise.share, 0.25, 1e-6);
}

TEST(no_stretch_of_a_flattening_curve_is_a_steady_rise) {
    struct rise rise;
    CU_ASSERT_FALSE(find(saturation, false, &rise));
    CU_ASSERT_FALSE(find(saturation, true, &rise));
}

TEST(slow_rise_shows_above_a_large_start) {
    struct rise rise;
    CU_ASSERT_FATAL(find(jump_then_line, false, &rise));
    CU_ASSERT_DOUBLE_EQUAL(rise.bytes, 990, 1e-3);
}

TEST(doubling_is_growth_and_a_high_water_mark_is_not) {
    struct rise rise;
    CU_ASSERT_TRUE(find(doubling, true, &rise));
    CU_ASSERT_FALSE(find(logarithm, true, &rise));
}
