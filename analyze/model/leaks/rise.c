#include "analyze/model/leaks/rise.h"

#include "analyze/model/leaks/rules.h"

#include <math.h>
#include <sys/param.h>

uint32_t find_top(const struct profile *profile, const double *curve) {
    // The climb back from the end goes on through dips, but not through a real fall: what lies
    // before that is a spike, or an earlier tooth.
    uint32_t top = profile->end;
    double highest = 0;
    for (uint32_t b = 0; b <= profile->end; b++)
        highest = MAX(highest, curve[b]);
    for (uint32_t b = top; b-- > 0 && curve[top] - curve[b] <= leak_rules.dip * highest;)
        top = curve[b] >= curve[top] ? b : top;
    return top;
}

uint32_t find_last_trough(const double *curve, uint32_t top) {
    uint32_t trough = 0;
    double peak = 0;
    for (uint32_t b = 1; b < top; b++) {
        peak = MAX(peak, curve[b]);
        if (curve[b] <= curve[b + 1] && peak - curve[b] > leak_rules.tooth * curve[top]) {
            trough = b;
            peak = curve[b];
        }
    }
    return trough;
}

uint32_t find_onset(const double *curve, uint32_t top) {
    uint32_t onset = 0;
    while (onset < top && curve[onset + 1] < leak_rules.trifle * curve[top])
        onset++;
    return onset > leak_rules.pause * top ? onset : 0;
}

static double greatest_fall(const double *curve, uint32_t end) {
    double peak = 0, fall = 0;
    for (uint32_t b = 0; b <= end; b++) {
        peak = MAX(peak, curve[b]);
        fall = MAX(fall, peak - curve[b]);
    }
    return fall;
}

static double value_at(const double *curve, double boundary) {
    uint32_t before = (uint32_t)boundary;
    double part = boundary - before;
    return part > 0 ? curve[before] + part * (curve[before + 1] - curve[before]) : curve[before];
}

static uint32_t next_step(const double *kept, uint32_t from, uint32_t end) {
    while (from < end && kept[from + 1] <= kept[from])
        from++;
    return from;
}

struct rise measure_rise(const struct profile *profile, const double *curve, uint32_t from,
                         uint32_t top, double skipped) {
    double kept[MAX_SLICES + 1]; // what the curve never went below again
    kept[top] = curve[top];
    for (uint32_t b = top; b-- > 0;)
        kept[b] = MIN(curve[b], kept[b + 1]);
    struct rise rise = {.end = top};
    while (rise.end && kept[rise.end - 1] >= kept[top])
        rise.end--;
    uint32_t first = next_step(kept, MIN(from, rise.end), rise.end);
    rise.start = next_step(kept, first + (uint32_t)(skipped * (rise.end - first)), rise.end);
    if (rise.start == rise.end)
        return (struct rise){0};

    for (uint32_t step = rise.start, next; step < rise.end; step = next, rise.steps++) {
        next = next_step(kept, step + 1, rise.end);
        rise.longest_gap = fmax(rise.longest_gap, ldexp(next - step, (int)profile->shift));
    }
    double quarter = (rise.end - rise.start) / 4.0;
    for (int i = 0; i < 4; i++)
        rise.quarters[i] = value_at(kept, rise.start + quarter * (i + 1)) -
                           value_at(kept, rise.start + quarter * i);
    rise.earlier_bytes = kept[rise.start];
    rise.bytes = kept[top] - rise.earlier_bytes;
    rise.greatest_fall = greatest_fall(curve, top);
    uint32_t release = top;
    while (release < profile->end && curve[release] > curve[top] - leak_rules.release * rise.bytes)
        release++;
    double end_work = profile_work(profile, rise.end);
    rise.length = end_work - profile_work(profile, rise.start);
    rise.pause = profile_work(profile, release) - end_work;
    rise.rest = profile_work(profile, profile->end) - end_work;
    return rise;
}

struct surroundings measure_surroundings(const struct profile *profile, const struct rise *rise) {
    double start_work = profile_work(profile, rise->start);
    const struct progress *first = profile_progress(profile, start_work);
    const struct progress *middle = profile_progress(profile, start_work + rise->length / 2);
    const struct progress *last = profile_progress(profile, start_work + fmax(rise->length - 1, 0));
    double allocated = (double)(last->allocated_bytes - first->allocated_bytes);
    return (struct surroundings){
        .kept_share = 1 - (double)(last->freed_bytes - first->freed_bytes) / fmax(allocated, 1),
        .frames = (double)last->frames,
        .new_frames = (double)(last->frames - middle->frames),
        .later_frames = (double)(profile->process->now.frames - last->frames),
        .late_heap_gain = (double)last->heap_bytes - (double)middle->heap_bytes,
        .late_earlier_frees = (double)(last->earlier_frees - middle->earlier_frees)};
}

// By Little's law: the area under a curve is the sum of the ages of its bytes.
double relative_age(const struct profile *profile) {
    const struct block_sums *sums = &profile->sums;
    uint32_t last = profile_boundary(profile, (double)sums->allocations.last_work);
    double live_area = 0, freed_area = 0;
    for (uint32_t b = 0; b <= last; b++) {
        live_area += profile->unjudged[b];
        freed_area += profile->held[b] - profile->unjudged[b];
    }
    double live_bytes = (double)sums->live_bytes, freed_bytes = sums->allocated_bytes - live_bytes;
    if (live_bytes <= 0 || freed_bytes <= 0)
        return 0;
    // A life of less than a slice leaves no area, so each is taken to be one slice longer.
    return live_area / live_bytes / (fmax(freed_area, 0) / freed_bytes + 1);
}

double greatest_level(const struct profile *profile) {
    double level = 0;
    for (uint32_t b = 0; b <= profile->end; b++)
        level = fmax(level, profile->held[b]);
    return level;
}

double holding_work(const struct profile *profile) {
    double much = leak_rules.holding * greatest_level(profile), work = 0;
    for (uint32_t b = 0; b < profile->end; b++)
        if (profile->held[b] > much)
            work += profile_work(profile, b + 1) - profile_work(profile, b);
    return work;
}
