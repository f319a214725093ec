#include "analyze/model/leaks/verdict.h"

#include <math.h>

#include <sys/param.h>

enum { MIN_WORK = 64 };

static double work_at(const struct clock *clock, uint32_t boundary) {
    return axis_position(clock, AXIS_WORK, boundary);
}

static bool is_brief(const struct clock *clock) {
    return axis_position(clock, AXIS_TIME, clock_end(clock)) - axis_position(clock, AXIS_TIME, 0) <
           MIN_TIMED_NS;
}

bool is_too_short_to_tell(const struct clock *clock) {
    return clock->work < 2 * MIN_STEPS || (clock->work < MIN_WORK && is_brief(clock));
}

// Its live blocks are far older than those that were freed ever became. In a cache, a queue or a
// batch they are of an age.
static bool leaves_blocks_behind(const struct group *sum) {
    double live_blocks = (double)group_live_blocks(sum);
    if (!live_blocks || sum->freed_blocks < MIN_STEPS ||
        sum->freed_blocks < sum->allocations.count / 10)
        return false;
    double age_ns = (double)sum->last_allocation_ns - sum->survivor_births_ns / live_blocks;
    return age_ns > 4 * sum->lifetimes_ns / (double)sum->freed_blocks;
}

// In a sampled trace, chance alone makes curves rise.
static bool stands_out_of_sampling(const struct profile *profile, const struct rise *rise,
                                   double top_bytes) {
    double variance = profile->sum.allocated_variance / profile->sum.allocated_bytes * top_bytes;
    return rise->bytes >= 4 * sqrt(variance);
}

// The greatest fall from one boundary to a later one, which must be in [from, to].
static double greatest_fall(const double *floor, uint32_t from, uint32_t to) {
    double top = 0, fall = 0;
    for (uint32_t b = 0; b <= to; b++) {
        fall = b >= from && floor[b] < floor[b ? b - 1 : 0] ? fmax(fall, top - floor[b]) : fall;
        top = fmax(top, floor[b]);
    }
    return fall;
}

bool floor_bears_out(const struct profile *profile, const struct rise *rise) {
    uint32_t late = rise_boundary(profile->clock, rise, 0.75);
    double low = INFINITY, high = 0;
    for (uint32_t b = MAX(rise_boundary(profile->clock, rise, 0.5), 1) - 1; b <= rise->end; b++) {
        low = b <= late ? fmin(low, profile->floor[b]) : low;
        high = b >= late ? fmax(high, profile->floor[b]) : high;
    }
    return high - low >= rise->bytes / 5;
}

// The work that ends the run was under way in the middle of the rise.
static bool same_work_goes_on(const struct clock *clock, const struct rise *rise) {
    return (double)clock->final_work_start <= work_at(clock, rise_boundary(clock, rise, 0.5));
}

// Nothing was freed and no span began: the process did nothing but build.
static bool is_pure_build(const struct clock *clock, const struct rise *rise) {
    const struct slice *first = &clock->slices.items[rise->start];
    const struct slice *last = &clock->slices.items[rise->end];
    return last->start_churn - first->start_churn < (last->start_work - first->start_work) / 10;
}

static bool stops_with(const struct clock *clock, const struct activity *activity,
                       const struct rise *rise) {
    double slack = rise->axis == AXIS_WORK ? 2 * rise->longest_gap : 0;
    return (double)activity->last_work <=
           work_at(clock, MIN(rise->end + 2, clock_end(clock))) + slack;
}

// A short rise at the end could be a last phase that builds its result.
static bool lasts_long_enough(const struct profile *profile, const struct rise *rise,
                              bool is_never_freed) {
    const struct clock *clock = profile->clock;
    if (rise->share >= 0.5)
        return true;
    if (rise->share >= 0.25 && (profile->unit || (is_never_freed && !is_pure_build(clock, rise))))
        return true;
    bool starts_amid_work =
        (double)clock->final_work_start + (double)clock->work / 10 <= work_at(clock, rise->start);
    return rise->share >= 0.1 &&
           (starts_amid_work || !clock->has_ended || leaves_blocks_behind(&profile->sum));
}

// Between two boundaries the process computed, as a batch job does, and did not just wait. Slices
// that filled up with events do not count: those are the frees of a teardown.
static bool computes_between(const struct clock *clock, const struct rise *rise, uint32_t from,
                             uint32_t to) {
    const struct slice *slices = clock->slices.items;
    from = MAX(from, 1) - 1; // a pause comes before a slice's start
    double cpu_ns = 0, time_ns = 0;
    for (const struct slice *slice = &slices[from]; slice < &slices[to]; slice++) {
        if (slice[1].start_ns - slice->start_ns >= clock->ns_per_slice) {
            cpu_ns += (double)slice[1].start_cpu_ns - (double)slice->start_cpu_ns;
            time_ns += (double)(slice[1].start_ns - slice->start_ns);
        }
    }
    double rise_cpu_ns =
        (double)slices[from].start_cpu_ns - (double)slices[rise->start].start_cpu_ns;
    return cpu_ns >= 2e6 && cpu_ns >= rise_cpu_ns / 3 && cpu_ns >= time_ns / 20;
}

// The first boundary by which all the work before `limit` was done.
static uint32_t end_of_work(const struct clock *clock, uint32_t limit) {
    double slack = (double)clock->work / SLICES_BY_EVENTS / 2;
    uint32_t boundary = limit;
    while (boundary > 0 && work_at(clock, limit) - work_at(clock, boundary - 1) <= slack)
        boundary--;
    return boundary;
}

// Whether the site stayed level from the end of its rise to `release` while the process worked.
static bool levels_off(const struct clock *clock, const struct rise *rise, uint32_t release,
                       double allowed_share) {
    uint32_t quiet = MAX(end_of_work(clock, release), rise->end);
    double tail =
        axis_position(clock, rise->axis, quiet) - axis_position(clock, rise->axis, rise->end);
    if (tail > fmax(allowed_share * rise->length, 1.5 * rise->longest_gap))
        return true;
    // A slow rise may be over before a quick burst of work.
    if (rise->axis == AXIS_TIME && work_at(clock, release) > 2 * work_at(clock, rise->end))
        return true;
    return computes_between(clock, rise, quiet, release);
}

// The leak of a phase that is over: it went on for as long as the site, or its span, was in use.
static bool leaked_through_phase(const struct profile *profile, const struct rise *rise) {
    const struct clock *clock = profile->clock;
    double done = work_at(clock, rise->end) / (double)clock->work;
    if (!stops_with(clock, &profile->sum.allocations, rise) || rise->share < 0.1)
        return false;
    if (leaves_blocks_behind(&profile->sum))
        return done >= (profile->unit ? 0.1 : 0.25);
    return profile->unit && stops_with(clock, profile->unit, rise) && done >= 0.5 &&
           !same_work_goes_on(clock, rise);
}

// Looks at when the blocks that are live at the end were allocated. That finds a leak beneath any
// amount of churn, and beneath a cache on the same stack.
static bool survivors_pile_up(const struct profile *profile, enum axis axis, struct rise *rise) {
    const struct clock *clock = profile->clock;
    uint32_t end = clock_end(clock);
    bool is_left_behind = leaves_blocks_behind(&profile->sum);
    if (!is_left_behind && !clock->has_ended)
        return false;
    if (!find_steady_rise(clock, axis, profile->survivors, end, rise) ||
        !stands_out_of_sampling(profile, rise, profile->survivors[end]) ||
        !floor_bears_out(profile, rise))
        return false;
    // The last tooth of a saw: the site has let go of as much before, and not since.
    uint32_t middle = rise_boundary(clock, rise, 0.5);
    if (greatest_fall(profile->floor, 0, middle) >= rise->bytes / 2 &&
        greatest_fall(profile->floor, middle, rise->end) < rise->bytes / 2)
        return false;
    if (!levels_off(clock, rise, end, same_work_goes_on(clock, rise) ? 0.1 : 0.25) &&
        lasts_long_enough(profile, rise, true))
        return true;
    return leaked_through_phase(profile, rise);
}

// A queue: blocks were freed all along, and when allocation stopped the rest went bit by bit.
static bool drains(const struct profile *profile, const struct rise *rise) {
    const struct clock *clock = profile->clock;
    const struct group *sum = &profile->sum;
    uint32_t soon = MIN(rise->end + 3, clock_end(clock));
    double top = profile->floor[rise->end];
    return sum->freed_blocks && stops_with(clock, &sum->allocations, rise) &&
           (double)sum->first_free_work < work_at(clock, rise_boundary(clock, rise, 0.5)) &&
           profile->floor[soon] < top && profile->floor[soon] > top * 0.75 &&
           (double)sum->live_bytes < top / 2 && rise->share >= 0.2 &&
           work_at(clock, rise->start) <= (double)clock->work / 2;
}

// All that a pure build shows of its work may be a pause between building and freeing.
static bool pauses_after(const struct profile *profile, const struct rise *rise, uint32_t release) {
    const struct slice *slices = profile->clock->slices.items;
    uint64_t rise_ns = slices[rise->end - 1].end_ns - slices[rise->start].start_ns;
    for (uint32_t b = rise->end; b <= release; b++) {
        if (slices[b].start_ns - slices[b - 1].end_ns >= rise_ns / 10)
            return true;
        if (b > rise->end && profile->floor[b] < profile->floor[b - 1])
            break;
    }
    return slices[release].start_work >= profile->sum.allocations.last_work + MIN_WORK;
}

// What the floor never went below again, up to `end`.
static void find_kept(const double *floor, uint32_t end, double *kept) {
    kept[end] = floor[end];
    for (uint32_t b = end; b-- > 0;)
        kept[b] = fmin(floor[b], kept[b + 1]);
}

// Under a garbage collector the teeth are as large as the growth, which shows in their troughs.
static bool troughs_rise(const struct profile *profile, enum axis axis, uint32_t top,
                         struct rise *rise) {
    const struct clock *clock = profile->clock;
    const double *floor = profile->floor;
    double fall = greatest_fall(floor, 0, top), peak = 0;
    uint32_t trough = 0, teeth = 0;
    for (uint32_t b = 1; b < top; b++) {
        peak = fmax(peak, floor[b]);
        if (floor[b] <= floor[b + 1] && peak - floor[b] > fall / 4) {
            trough = b;
            peak = floor[b];
            teeth++;
        }
    }
    double kept[MAX_SLICES + 1];
    find_kept(floor, trough, kept);
    if (teeth < 3 || !find_steady_rise(clock, axis, kept, trough, rise) || rise->share < 0.5 ||
        rise->bytes < fall / 3 || !stands_out_of_sampling(profile, rise, floor[top]) ||
        kept[rise_boundary(clock, rise, 0.5)] - kept[rise->start] < rise->bytes / 4)
        return false;
    // The last tooth is part of the rise, if it is no longer than a tooth can be.
    double rest = axis_position(clock, axis, top) - axis_position(clock, axis, rise->end);
    rise->end = top;
    rise->length += rest;
    return rest <= rise->length / 2;
}

// Each is tried in turn, as a curve may pass for one shape and be growth only as another.
enum shape {
    SHAPE_STEADY,
    SHAPE_DOUBLING,
    SHAPE_SPIKED, // steady, but its highest point was a spike along the way
    SHAPE_COUNT,
};

static bool find_floor_rise(const struct profile *profile, enum axis axis, enum shape shape,
                            struct rise *rise) {
    const struct clock *clock = profile->clock;
    double from_work = shape == SHAPE_SPIKED ? 0.9 * (double)clock->work : 0;
    uint32_t top = clock_end(clock);
    for (uint32_t b = top; b-- > 0 && work_at(clock, b) >= from_work;)
        top = profile->floor[b] >= profile->floor[top] ? b : top;
    double kept[MAX_SLICES + 1];
    find_kept(profile->floor, top, kept);
    bool is_doubling = shape == SHAPE_DOUBLING;
    // What the site has let go of before, it may let go of again.
    if ((is_doubling ? find_doubling : find_steady_rise)(clock, axis, kept, top, rise) &&
        greatest_fall(profile->floor, 0, top) <
            rise->bytes * (!is_doubling && rise->share > 0.8 ? 1 : 0.5))
        return stands_out_of_sampling(profile, rise, kept[top]);
    return !is_doubling && troughs_rise(profile, axis, top, rise);
}

// Looks at the bytes that the site holds, whether or not they are freed in the end.
static bool floor_rises(const struct profile *profile, enum axis axis, enum shape shape,
                        struct rise *rise) {
    const struct clock *clock = profile->clock;
    const struct group *sum = &profile->sum;
    bool is_doubling = shape == SHAPE_DOUBLING;
    if (!find_floor_rise(profile, axis, shape, rise))
        return false;
    uint32_t end = clock_end(clock);
    uint32_t release = rise->end;
    while (release < end && profile->floor[release] > profile->floor[rise->end] - rise->bytes / 4)
        release++;
    double rise_work = work_at(clock, rise->end) - work_at(clock, rise->start);
    if (is_doubling) {
        // Each step replaced a block. The growth has not stopped unless the next step is overdue.
        if (sum->freed_blocks < sum->allocations.count / 2 ||
            (double)sum->allocations.last_work > work_at(clock, MIN(rise->end + 1, end)) ||
            (axis == AXIS_WORK && !same_work_goes_on(clock, rise)))
            return false;
        rise->longest_gap *= 0.75;
        rise_work *= 2;
    } else if (drains(profile, rise)) {
        return true;
    }
    if (levels_off(clock, rise, release, 0.1) ||
        (double)clock->work - work_at(clock, MIN(release + 1, end)) > rise_work / 4)
        return false;
    bool is_freed = (double)sum->live_bytes < rise->bytes / 2;
    if (is_doubling)
        return rise->share >= 0.25;
    return !(is_freed && is_pure_build(clock, rise) && pauses_after(profile, rise, release)) &&
           lasts_long_enough(profile, rise, !is_freed);
}

// Start-up, and a single pass over an input, keep reaching code that has not run before.
static bool work_repeats(const struct profile *profile, const struct rise *rise) {
    enum { MANY_FRAMES = 30, SMALL_TABLE = 400 };
    const struct clock *clock = profile->clock;
    if (profile->unit)
        return true;
    // A shell that copies its environment, for one.
    if (clock->work < SMALL_TABLE && is_brief(clock) && is_pure_build(clock, rise))
        return false;
    uint32_t frames = clock->slices.items[rise->end - 1].start_frames;
    uint32_t late = MIN(rise_boundary(clock, rise, 0.6), rise->end - 1);
    uint32_t new_frames = frames - clock->slices.items[late].start_frames;

    return new_frames < MANY_FRAMES || new_frames < frames / 25;
}

// A cache or a pool fills, or turns over, beside the work that it serves.
static bool serves_ongoing_work(const struct profile *profile) {
    const struct activity *allocations = &profile->sum.allocations;
    const struct clock *clock = profile->clock;
    if (allocations->count < MIN_STEPS || is_too_short_to_tell(clock))
        return false;
    bool turns_over = profile->sum.freed_blocks >= allocations->count / 4 &&
                      profile->sum.first_free_work < allocations->last_work;
    uint64_t middle = allocations->first_work / 2 + allocations->last_work / 2;
    uint64_t stretch = allocations->last_work - allocations->first_work;
    if (profile->unit && profile->unit->last_work > allocations->last_work + stretch / 4)
        return true;
    return stretch >= clock->work / 20 && (turns_over || clock->final_work_start <= middle);
}

static void measure_holding(const struct profile *profile, struct judgement *judgement) {
    const struct clock *clock = profile->clock;
    uint32_t end = clock_end(clock);
    for (uint32_t b = 0; b <= end; b++)
        judgement->held_bytes = fmax(judgement->held_bytes, profile->floor[b]);
    double work = 0, time_ns = 0;
    for (uint32_t b = 0; b < end; b++) {
        if (profile->floor[b] > judgement->held_bytes / 4) {
            work += work_at(clock, b + 1) - work_at(clock, b);
            time_ns +=
                (double)(clock->slices.items[b + 1].start_ns - clock->slices.items[b].start_ns);
        }
    }
    double run_ns = (double)(clock->slices.items[end].start_ns - clock->slices.items[0].start_ns);
    judgement->was_held = group_live_blocks(&profile->sum) || profile->sum.live_bytes ||
                          work > (double)clock->work / 4 || time_ns > run_ns / 2;
}

struct judgement judge(const struct profile *profile) {
    const struct group *sum = &profile->sum;
    struct judgement judgement = {.verdict = VERDICT_ONE_TIME};
    measure_holding(profile, &judgement);
    judgement.is_container =
        sum->freed_blocks >= 3 && (double)sum->largest_bytes >= judgement.held_bytes / 2;
    bool can_tell = judgement.held_bytes > 0 && sum->allocations.count >= MIN_DOUBLINGS &&
                    !is_too_short_to_tell(profile->clock);
    enum axis last_axis = is_brief(profile->clock) ? AXIS_WORK : AXIS_TIME;
    for (enum axis axis = 0; can_tell && axis <= last_axis; axis++) {
        struct rise kept, held;
        bool is_leak = survivors_pile_up(profile, axis, &kept);
        bool is_growth = false;
        for (enum shape shape = 0; shape < SHAPE_COUNT && !is_growth; shape++)
            is_growth = floor_rises(profile, axis, shape, &held);
        if (!is_leak && !is_growth)
            continue;
        // Of a site that does both, the verdict names the greater part.
        is_leak = is_leak && (!is_growth || kept.bytes >= held.bytes / 2);
        judgement.rise = is_leak ? kept : held;
        if (!work_repeats(profile, &judgement.rise) && !(is_leak && leaves_blocks_behind(sum))) {
            judgement.is_unsettled = true;
            continue;
        }
        judgement.is_unsettled = false;
        judgement.is_container &= !is_leak;
        judgement.verdict = is_leak ? VERDICT_LEAKED : VERDICT_GROWING;
        // The last of the rise shares a slice with the teardown, where no floor shows it.
        double top = profile->floor[judgement.rise.end];
        bool reaches_top = profile->floor[judgement.rise.start] + judgement.rise.bytes >= top;
        if (!is_leak && reaches_top && (double)sum->peak_bytes <= 1.05 * top) {
            judgement.rise.bytes += (double)sum->peak_bytes - top;
            judgement.held_bytes = (double)sum->peak_bytes;
        }
        return judgement;
    }
    judgement.is_container = false;
    if (!judgement.is_unsettled && serves_ongoing_work(profile))
        judgement.verdict = VERDICT_BOUNDED;
    return judgement;
}
