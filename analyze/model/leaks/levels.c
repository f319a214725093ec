// A group's live bytes by slice. Slices double in length as the group ages, so a site that begins
// after a long start-up is followed as finely as one that is there from the start.
#include "analyze/model/leaks/history.h"

#include <sys/param.h>

// No slice is shorter than this fraction of the work so far, or every block would have a level.
enum { FINEST_SLICE_BITS = 14 };

static unsigned bit_width(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

unsigned slice_shift(uint64_t first_work, uint64_t work) {
    unsigned shift =
        MAX(bit_width(work >> FINEST_SLICE_BITS), bit_width((work - first_work) / MAX_SLICES));
    return shift + ((work >> shift) - (first_work >> shift) >= MAX_SLICES);
}

static struct level current_level(const struct group *group) {
    return (struct level){group->slice_end_work - (UINT64_C(1) << group->shift), group->floor_bytes,
                          group->sums.live_bytes, group->first_ns + group->latest_age_ns};
}

static void add_level(struct group *group) {
    size_t count = group->level_count;
    if ((count & (count - 1)) == 0)
        group->levels = xreallocarray(group->levels, MAX(count * 2, 2), sizeof *group->levels);
    group->levels[group->level_count++] = current_level(group);
}

static bool has_changed(const struct group *group) {
    uint64_t before = group->level_count ? group->levels[group->level_count - 1].end_bytes : 0;
    return group->floor_bytes != before || group->sums.live_bytes != before;
}

static void lengthen_slices(struct group *group, unsigned shift) {
    size_t count = 0;
    for (size_t i = 0; i < group->level_count; i++) {
        struct level level = group->levels[i];
        level.work = level.work >> shift << shift;
        if (count && group->levels[count - 1].work == level.work) {
            count--;
            level.floor_bytes = MIN(level.floor_bytes, group->levels[count].floor_bytes);
        }
        group->levels[count++] = level;
    }
    group->level_count = (uint8_t)count;
    group->shift = (uint8_t)shift;
}

void group_enter_slice(struct group *group, uint64_t work) {
    if (has_changed(group))
        add_level(group);
    unsigned shift = slice_shift(group->sums.allocations.first_work, work);
    if (shift > group->shift)
        lengthen_slices(group, shift);
    uint64_t start_work = work >> group->shift << group->shift;
    group->slice_end_work = start_work + (UINT64_C(1) << group->shift);
    group->floor_bytes = group->sums.live_bytes;
    // Lengthening may have brought the latest level into this slice.
    if (group->level_count && group->levels[group->level_count - 1].work == start_work)
        group->floor_bytes = group->levels[--group->level_count].floor_bytes;
}

static bool has_open_level(const struct group *group) {
    return group->slice_end_work != UINT64_MAX && (has_changed(group) || group->sums.live_bytes);
}

size_t group_level_count(const struct group *group) {
    return group->level_count + has_open_level(group);
}

size_t group_levels(const struct group *group, struct level levels[MAX_SLICES + 1]) {
    for (size_t i = 0; i < group->level_count; i++)
        levels[i] = group->levels[i];
    levels[group->level_count] = current_level(group);
    return group_level_count(group);
}

struct remnants *group_remnants(struct group *group) {
    if (!group->remnants) {
        if (has_open_level(group))
            add_level(group);
        group->slice_end_work = UINT64_MAX;
        size_t levels_bytes = MAX(group->level_count, 1U) * sizeof *group->remnants->bytes;
        group->remnants = xcalloc(1, sizeof *group->remnants + levels_bytes);
    }
    return group->remnants;
}

uint64_t *group_remnant_bytes(struct group *group, uint64_t allocation_ns) {
    struct remnants *remnants = group_remnants(group);
    size_t low = 0, high = MAX(group->level_count, 1U) - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (group->levels[middle].end_ns < allocation_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return remnants->bytes[low];
}
