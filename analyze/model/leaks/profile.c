#include "analyze/model/leaks/profile.h"

#include <math.h>
#include <sys/param.h>

static void add_sums(struct block_sums *all, const struct block_sums *part) {
    all->allocations.first_work = MIN(all->allocations.first_work, part->allocations.first_work);
    all->allocations.last_work = MAX(all->allocations.last_work, part->allocations.last_work);
    all->allocations.count += part->allocations.count;
    if (part->freed_blocks && (!all->freed_blocks || part->first_free_work < all->first_free_work))
        all->first_free_work = part->first_free_work;
    all->freed_blocks += part->freed_blocks;
    all->resized_blocks += part->resized_blocks;
    all->live_bytes += part->live_bytes;
    add_saturating(&all->peak_bytes, part->peak_bytes);
    all->largest_bytes = MAX(all->largest_bytes, part->largest_bytes);
    all->allocated_bytes += part->allocated_bytes;
    all->allocated_variance += part->allocated_variance;
    all->live_variance += part->live_variance;
}

static uint32_t slice_at(const struct profile *profile, uint64_t work) {
    uint64_t first = profile->sums.allocations.first_work >> profile->shift;
    return (uint32_t)(MAX(work >> profile->shift, first) - first);
}

// The curves first hold the change at each boundary, so a group costs only its own levels.
static void add_levels(struct profile *profile, const struct group *group) {
    double before = 0;
    struct level levels[MAX_SLICES + 1];
    for (const struct level *level = levels, *end = levels + group_levels(group, levels);
         level < end;) {
        uint32_t slice = slice_at(profile, level->work);
        double floor = before;
        for (; level < end && slice_at(profile, level->work) == slice; level++)
            floor = MIN(floor, (double)level->floor_bytes);
        profile->held[slice] += floor - before;
        before = (double)level[-1].end_bytes;
        profile->held[slice + 1] += before - floor;
        profile->time_ns[slice + 1] = MAX(profile->time_ns[slice + 1], level[-1].end_ns);
    }
}

static void add_remnants(struct profile *profile, const struct group *group) {
    const struct remnants *remnants = group->remnants;
    for (size_t i = 0; i < group->level_count; i++) {
        uint32_t after = slice_at(profile, group->levels[i].work) + 1;
        profile->held[after] -= (double)remnants->bytes[i][REMNANT_LOST];
        profile->unjudged[after] += (double)remnants->bytes[i][REMNANT_UNJUDGED];
        profile->led[after] += (double)remnants->bytes[i][REMNANT_LED];
    }
    subtract_saturating(&profile->live_blocks, remnants->lost_blocks);
    subtract_saturating(&profile->sums.peak_bytes, remnants->lost_bytes);
    profile->sums.live_bytes -= remnants->lost_bytes;
    profile->sums.live_variance = fmax(profile->sums.live_variance - remnants->lost_variance, 0);
    if (!has_losses(&remnants->led))
        return;
    profile->first_loss_ns = MIN(profile->first_loss_ns, remnants->first_loss_ns);
    profile->last_loss_ns = MAX(profile->last_loss_ns, remnants->last_loss_ns);
    profile->lost_variance += remnants->led_variance;
    add_losses(&profile->lost, &remnants->led);
}

void profile_build(const struct history *history, const uint32_t *groups, size_t count,
                   struct profile *profile) {
    struct group group = history_group(history, groups[0]);
    const struct process_history *process = &history->processes[group.process];
    *profile = (struct profile){
        .process = process, .sums.allocations.first_work = UINT64_MAX, .first_loss_ns = UINT64_MAX};
    uint64_t first_ns = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        group = i ? history_group(history, groups[i]) : group;
        add_sums(&profile->sums, &group.sums);
        first_ns = MIN(first_ns, group.first_ns);
    }
    profile->live_blocks = profile->sums.allocations.count;
    subtract_saturating(&profile->live_blocks, profile->sums.freed_blocks);
    profile->shift = slice_shift(profile->sums.allocations.first_work, process->now.work);
    profile->end = slice_at(profile, process->now.work) + 1;
    for (size_t i = 0; i < count; i++) {
        group = count > 1 ? history_group(history, groups[i]) : group;
        add_levels(profile, &group);
        if (group.remnants)
            add_remnants(profile, &group);
        double pile_bytes = (double)(group.sums.peak_bytes - group_lost_bytes(&group));
        profile->greatest_pile_bytes = MAX(profile->greatest_pile_bytes, pile_bytes);
    }
    profile->time_ns[0] = first_ns;
    for (uint32_t b = 1; b <= profile->end; b++) {
        profile->held[b] += profile->held[b - 1];
        profile->unjudged[b] += profile->unjudged[b - 1];
        profile->led[b] += profile->led[b - 1];
        profile->time_ns[b] = MAX(profile->time_ns[b], profile->time_ns[b - 1]);
    }
    for (uint32_t b = 0; b <= profile->end; b++)
        profile->held[b] = MAX(profile->held[b], 0);
}

double profile_work(const struct profile *profile, uint32_t boundary) {
    uint64_t first = profile->sums.allocations.first_work;
    uint64_t work = ((first >> profile->shift) + boundary) << profile->shift;
    return (double)MIN(MAX(work, first), profile->process->now.work);
}

uint32_t profile_boundary(const struct profile *profile, double work) {
    return work >= (double)profile->process->now.work ? profile->end
                                                      : slice_at(profile, (uint64_t)work);
}

const struct progress *profile_progress(const struct profile *profile, double work) {
    const struct process_history *process = profile->process;
    size_t index = (uint64_t)work >> process->sample_shift;
    return &process->samples.items[MIN(index, process->samples.count - 1)];
}
