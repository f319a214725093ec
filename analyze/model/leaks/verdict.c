#include "analyze/model/leaks/verdict.h"

#include "analyze/model/leaks/rules.h"

#include <math.h>

bool is_large(double bytes, uint64_t peak_bytes) {
    return bytes >= fmax(leak_rules.minor_share * (double)peak_bytes, leak_rules.large_bytes);
}

bool is_too_short(const struct process_history *process) {
    return process->events < leak_rules.least_events;
}

static double all_work(const struct profile *profile) {
    return (double)profile->process->now.work;
}

// A pile of blocks may come and go within one slice. If it was large, it still counts.
double held_bytes(const struct site *site) {
    const struct profile *profile = site->profile;
    double level = greatest_level(profile), pile = profile->greatest_pile_bytes;
    bool is_pile = pile >= leak_rules.least_steps * (double)profile->sums.largest_bytes;
    return is_pile && is_large(pile, site->peak_bytes) ? fmax(pile, level) : level;
}

bool was_held(const struct site *site) {
    const struct profile *profile = site->profile;
    return profile->live_blocks || profile->sums.live_bytes ||
           holding_work(profile) > leak_rules.lasting_share * all_work(profile) ||
           (profile->sums.allocations.count >= leak_rules.least_steps &&
            is_large(held_bytes(site), site->peak_bytes));
}

bool is_burst(const struct profile *profile, const struct rise *rise) {
    return rise->length <= leak_rules.minor_share * (all_work(profile) - profile_work(profile, 0));
}

bool is_early(const struct profile *profile, const struct rise *rise) {
    return profile_work(profile, rise->end) <= leak_rules.minor_share * all_work(profile);
}

static double late_bytes(const struct rise *rise) {
    return rise->quarters[2] + rise->quarters[3];
}

static bool is_container(const struct profile *profile) {
    return profile->sums.freed_blocks + 1 >= leak_rules.least_doublings &&
           (double)profile->sums.largest_bytes >= leak_rules.major_share * greatest_level(profile);
}

// It freed blocks while it was still in use, and not only at shutdown.
static bool turns_over(const struct block_sums *sums) {
    return sums->freed_blocks && sums->first_free_work < sums->allocations.last_work &&
           (double)sums->freed_blocks >= leak_rules.minor_share * (double)sums->allocations.count;
}

static bool stands_out_of_sampling(const struct profile *profile, const struct rise *rise) {
    double variance = profile->sums.allocated_variance / profile->sums.allocated_bytes *
                      (rise->earlier_bytes + rise->bytes);
    return rise->bytes >= leak_rules.standard_errors * sqrt(variance);
}

static bool is_steady(const struct rise *rise) {
    double early = rise->bytes - late_bytes(rise);
    for (size_t i = 0; i < COUNT_OF(rise->quarters); i++)
        if (rise->quarters[i] < leak_rules.least_quarter * rise->bytes)
            return false;
    if (rise->earlier_bytes > leak_rules.trifle * rise->bytes)
        return rise->steps >= leak_rules.least_later_steps &&
               late_bytes(rise) >= leak_rules.later_pace * early;
    return rise->steps >= leak_rules.least_steps && late_bytes(rise) >= leak_rules.pace * early;
}

// In a few steps that lie ever further apart, as a doubling array or the troughs of a collected
// heap.
static bool keeps_pace(const struct rise *rise) {
    double early = rise->bytes - late_bytes(rise);
    return rise->steps >= leak_rules.least_doublings &&
           early >= leak_rules.least_quarter * rise->bytes &&
           late_bytes(rise) >= leak_rules.pace * early;
}

// The whole rise, or what follows a faster start, such as the filling of a cache.
static bool find_steady_rise(const struct profile *profile, const double *curve, uint32_t top,
                             struct rise *rise) {
    uint32_t onset = find_onset(curve, top);
    for (size_t i = 0; i <= COUNT_OF(leak_rules.later_starts); i++) {
        *rise = measure_rise(profile, curve, onset, top, i ? leak_rules.later_starts[i - 1] : 0);
        if (rise->steps < leak_rules.least_steps)
            return false;
        // What the site has let go of before, it may let go of again.
        if (is_steady(rise) && rise->greatest_fall < rise->bytes)
            return true;
    }
    return false;
}

enum shape { SHAPE_NONE, SHAPE_STEADY, SHAPE_STEPPED };

static enum shape find_growth(const struct profile *profile, struct rise *rise) {
    if (profile->sums.allocations.count < leak_rules.least_doublings) // each step takes one
        return SHAPE_NONE;
    uint32_t top = find_top(profile, profile->held), trough = find_last_trough(profile->held, top);
    uint32_t onset = trough ? find_onset(profile->held, top) : 0;
    // A rise that begins in the last teeth of a saw may be a tooth itself.
    if (find_steady_rise(profile, profile->held, top, rise) &&
        (!trough || rise->start < (onset + trough) / 2))
        return SHAPE_STEADY;
    if (!trough && !is_container(profile))
        return SHAPE_NONE;
    *rise = measure_rise(profile, profile->held, onset, trough ? trough : top, 0);
    if (trough) {
        // The last tooth is no pause, and no rise of its own.
        rise->pause = rise->rest;
        if (rise->greatest_fall > leak_rules.tooth_over_rise * rise->bytes)
            return SHAPE_NONE;
    }
    return keeps_pace(rise) ? SHAPE_STEPPED : SHAPE_NONE;
}

static bool goes_on(const struct rise *rise, enum shape shape) {
    double next_gap = (shape == SHAPE_STEPPED ? leak_rules.next_doubling : 1) * rise->longest_gap;
    double allowed = fmax(leak_rules.pause * rise->length, leak_rules.pause_in_gaps * next_gap);
    return rise->pause <= allowed && rise->rest <= fmax(rise->length, allowed);
}

// A call stack is not accused if its line as a whole stays level.
static bool displaces_siblings(const struct site *site, const struct rise *rise) {
    double end_work = profile_work(site->profile, rise->end), low = INFINITY, gain = 0;
    uint32_t from = profile_boundary(site->line, end_work - rise->length / 2);
    uint32_t to = profile_boundary(site->line, end_work);
    for (uint32_t b = from; b <= to; b++) {
        low = fmin(low, site->line->held[b]);
        gain = fmax(gain, site->line->held[b] - low);
    }
    return from < to && gain < leak_rules.offset_share * late_bytes(rise);
}

// As in a capped cache whose values grow, while its keys become fewer.
static bool displaces_other_sites(const struct site *site, const struct rise *rise,
                                  const struct surroundings *around) {
    const struct block_sums *sums = &site->profile->sums;
    double share =
        rise->earlier_bytes > rise->bytes ? leak_rules.full_offset_share : leak_rules.offset_share;
    return site->is_in_heap && turns_over(sums) &&
           around->new_frames < leak_rules.new_code_frames &&
           fabs(around->late_heap_gain) < share * late_bytes(rise);
}

// Start-up, and a single pass over an input, keep reaching code that has not run before. A loop
// within start-up does not, but much of the program comes after it.
static bool work_repeats(const struct profile *profile, const struct surroundings *around) {
    double few = leak_rules.new_code_frames;
    return profile->unit ||
           (around->new_frames < fmax(few, leak_rules.new_code_share * around->frames) &&
            around->later_frames < fmax(few, leak_rules.later_code_share * around->frames));
}

// The process keeps much of what it allocates. One that serves requests frees nearly all.
static bool is_building(const struct profile *profile, const struct surroundings *around) {
    return !profile->unit && around->kept_share >= leak_rules.building_share;
}

// The site frees its blocks, but not these, which have grown old.
static bool leaves_blocks_behind(const struct profile *profile) {
    double freed = (double)(profile->sums.freed_blocks - profile->sums.resized_blocks);
    return freed >= leak_rules.least_steps &&
           freed >= leak_rules.minor_share * (double)profile->sums.allocations.count &&
           relative_age(profile) >= leak_rules.left_behind_age;
}

// Its share of the work, or of the work since its span began to repeat.
static double share_of_run(const struct profile *profile, const struct rise *rise) {
    return rise->length /
           (all_work(profile) - (profile->unit ? (double)profile->unit->first_work : 0));
}

// Without a scan, blocks that are left behind are the best sign of a leak. This looks at when they
// were allocated, so it sees beneath any amount of churn.
static bool judge_left_behind(const struct site *site, struct judgement *judgement) {
    const struct profile *profile = site->profile;
    struct rise *rise = &judgement->rise;
    if (site->is_scanned || !leaves_blocks_behind(profile))
        return false;
    bool steady = find_steady_rise(profile, profile->unjudged, profile->end, rise);
    if (!steady)
        *rise = measure_rise(profile, profile->unjudged, 0, profile->end, 0);
    struct surroundings around = measure_surroundings(profile, rise);
    if (!work_repeats(profile, &around) || !stands_out_of_sampling(profile, rise))
        return false;
    bool is_likely = steady && share_of_run(profile, rise) >= leak_rules.minor_share &&
                     (profile->unit || goes_on(rise, SHAPE_STEADY));
    bool is_late_burst =
        is_burst(profile, rise) && rise->start >= leak_rules.minor_share * profile->end;
    judgement->certainty = is_likely ? CERTAINTY_LIKELY : CERTAINTY_UNSURE;
    return is_likely || ((steady || is_late_burst) && is_large(rise->bytes, site->peak_bytes));
}

// Whether growth that goes on, amid work that repeats, was seen for long enough to fail a build.
static bool is_convincing(const struct profile *profile, const struct rise *rise, enum shape shape,
                          bool builds) {
    bool has_ended = profile->process->has_ended;
    bool is_sizeable =
        rise->bytes >= leak_rules.large_bytes ||
        (shape == SHAPE_STEADY &&
         (profile->unit || (double)profile->sums.allocations.count >= leak_rules.many_blocks));
    // In a batch job, a short rise at the end is a last phase that builds the result.
    bool may_be_phase = !profile->unit && (has_ended || builds);
    return is_sizeable && !(builds && has_ended) &&
           share_of_run(profile, rise) >=
               (may_be_phase ? leak_rules.major_share : leak_rules.minor_share) &&
           rise->rest - rise->pause <= leak_rules.longest_shutdown * rise->length;
}

static bool judge_growth(const struct site *site, struct judgement *judgement) {
    const struct profile *profile = site->profile;
    struct rise *rise = &judgement->rise;
    enum shape shape = find_growth(profile, rise);
    if (shape == SHAPE_NONE || !stands_out_of_sampling(profile, rise))
        return false;
    struct surroundings around = measure_surroundings(profile, rise);
    bool is_ongoing = goes_on(rise, shape);
    bool ends_late = rise->rest <= leak_rules.minor_share * all_work(profile);
    if ((!is_ongoing && !ends_late) || displaces_siblings(site, rise) ||
        displaces_other_sites(site, rise, &around))
        return false;

    bool has_ended = profile->process->has_ended, builds = is_building(profile, &around);
    bool repeats = work_repeats(profile, &around) && !is_too_short(profile->process);
    bool is_likely = is_ongoing && repeats && is_convincing(profile, rise, shape, builds);
    judgement->certainty = is_likely ? CERTAINTY_LIKELY : CERTAINTY_UNSURE;
    judgement->is_gathered = !is_likely && !profile->unit && (has_ended || !repeats);
    judgement->is_container = is_container(profile);
    double unfreed = profile->unjudged[rise->end] - profile->unjudged[rise->start];
    bool is_leak = !site->is_scanned && has_ended && is_ongoing && repeats &&
                   shape == SHAPE_STEADY &&
                   (is_likely || share_of_run(profile, rise) >= leak_rules.major_share) &&
                   !judgement->is_container && unfreed >= leak_rules.major_share * rise->bytes;
    judgement->verdict = is_leak ? VERDICT_LEAKED : VERDICT_GROWING;
    // What is unsure is worth a look if it is large; or most of a small heap, in a real loop.
    bool fills_small_heap =
        is_ongoing && repeats && rise->bytes >= leak_rules.minor_share * (double)site->peak_bytes &&
        (!builds || (double)profile->sums.allocations.count >= leak_rules.many_blocks);
    return is_likely || is_large(rise->earlier_bytes + rise->bytes, site->peak_bytes) ||
           fills_small_heap;
}

// A cache or a pool fills, or turns over, beside the work that it serves.
static bool serves_ongoing_work(const struct profile *profile) {
    const struct block_sums *sums = &profile->sums;
    if (sums->allocations.count < leak_rules.least_steps || is_too_short(profile->process))
        return false;
    double stretch = (double)(sums->allocations.last_work - sums->allocations.first_work);
    if (profile->unit)
        return turns_over(sums) ||
               (double)profile->unit->last_work >
                   (double)sums->allocations.last_work + leak_rules.pause * stretch;
    struct rise filling = {.length = stretch + 1};
    struct surroundings around = measure_surroundings(profile, &filling);
    return stretch >= leak_rules.minor_share * all_work(profile) &&
           work_repeats(profile, &around) && (turns_over(sums) || !is_building(profile, &around));
}

// After a late start, a cache that replaces its older blocks rises just as a leak does. A sample
// does not show how many of those went.
static struct judgement doubt_if_replacing(const struct site *site, struct judgement judgement) {
    const struct block_sums *sums = &site->profile->sums;
    double late_blocks = late_bytes(&judgement.rise) * (double)sums->allocations.count /
                         fmax(sums->allocated_bytes, 1);
    double freed = measure_surroundings(site->profile, &judgement.rise).late_earlier_frees;
    judgement.may_replace =
        site->starts_late &&
        (sums->allocated_variance > 0 || freed > (1 - leak_rules.offset_share) * late_blocks);
    judgement.certainty = judgement.may_replace ? CERTAINTY_UNSURE : judgement.certainty;
    return judgement;
}

struct judgement judge(const struct site *site) {
    struct judgement growth = {0}, leak = {.verdict = VERDICT_LEAKED};
    if (site->is_runtime)
        return (struct judgement){.verdict = VERDICT_ONE_TIME, .certainty = CERTAINTY_LIKELY};
    bool is_growth = judge_growth(site, &growth);
    // Of a site that does both, the verdict names the greater part.
    if (judge_left_behind(site, &leak) &&
        (!is_growth || leak.rise.bytes >= leak_rules.major_share * growth.rise.bytes))
        return doubt_if_replacing(site, leak);
    if (is_growth)
        return doubt_if_replacing(site, growth);
    bool is_bounded = !growth.is_gathered && serves_ongoing_work(site->profile);
    return (struct judgement){is_bounded ? VERDICT_BOUNDED : VERDICT_ONE_TIME, CERTAINTY_LIKELY,
                              .is_gathered = growth.is_gathered};
}
