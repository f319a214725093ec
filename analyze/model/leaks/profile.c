// Adds groups up into the dense curves that verdicts are drawn from.
#include "analyze/model/leaks/history.h"

#include <sys/param.h>

static void add_sums(struct group *sum, const struct group *group) {
    struct activity *all = &sum->allocations;
    const struct activity *own = &group->allocations;
    all->first_work = all->count ? MIN(all->first_work, own->first_work) : own->first_work;
    all->last_work = MAX(all->last_work, own->last_work);
    all->count += own->count;
    if (group->freed_blocks &&
        (!sum->freed_blocks || group->first_free_work < sum->first_free_work))
        sum->first_free_work = group->first_free_work;
    sum->freed_blocks += group->freed_blocks;
    sum->live_bytes += group->live_bytes;
    add_saturating(&sum->peak_bytes, group->peak_bytes);
    sum->largest_bytes = MAX(sum->largest_bytes, group->largest_bytes);
    sum->last_allocation_ns = MAX(sum->last_allocation_ns, group->last_allocation_ns);
    sum->lifetimes_ns += group->lifetimes_ns;
    sum->survivor_births_ns += group->survivor_births_ns;
    sum->allocated_bytes += group->allocated_bytes;
    sum->allocated_variance += group->allocated_variance;
    sum->live_variance += group->live_variance;
}

// Both curves first hold the change at each boundary, so a group costs only its own levels.
static void add_changes(const struct history *history, const struct group *group,
                        struct profile *profile) {
    const struct level *levels = history->levels.items;
    for (uint32_t at = group->levels; at; at = levels[at].next) {
        double floor_bytes = (double)levels[at].floor_bytes;
        profile->floor[levels[at].slice] += floor_bytes - (double)levels[levels[at].next].end_bytes;
        profile->floor[levels[at].slice + 1] += (double)levels[at].end_bytes - floor_bytes;
    }
    const struct survivors *survivors = history->survivors.items;
    for (uint32_t at = group->survivors; at; at = survivors[at].next)
        profile->survivors[survivors[at].slice + 1] += (double)survivors[at].bytes;
}

void history_profile(const struct history *history, const uint32_t *groups, size_t count,
                     struct profile *profile) {
    const struct group *all = history->groups.items;
    *profile = (struct profile){.clock = &history->clocks[all[groups[0]].process]};
    for (size_t i = 0; i < count; i++) {
        add_sums(&profile->sum, &all[groups[i]]);
        add_changes(history, &all[groups[i]], profile);
    }
    for (uint32_t b = 1; b <= clock_end(profile->clock); b++) {
        profile->floor[b] += profile->floor[b - 1];
        profile->survivors[b] += profile->survivors[b - 1];
    }
}
