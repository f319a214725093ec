#include "analyze/symbols/range_index.h"

#include "analyze/support/ordering.h"
#include "analyze/support/saturating.h"

#include <sys/param.h>

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t id,
                     uint32_t rank) {
    ARRAY_PUSH(&index->ranges, (struct address_range){start, end, end, id, rank});
}

static int compare_starts(const void *left, const void *right) {
    const struct address_range *a = left;
    const struct address_range *b = right;
    return compare_numbers(a->start, b->start) ?: compare_numbers(a->id, b->id);
}

// A large library has 100,000 symbols. Spreading them by address first leaves few to compare.
static void sort_by_start(struct range_index *index) {
    size_t count = index->ranges.count;
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, index->ranges.items[i].start);
        highest = MAX(highest, index->ranges.items[i].start);
    }
    uint32_t *places = xcalloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (uint32_t)((index->ranges.items[i].start - lowest) /
                               saturating_sum((highest - lowest) / count, 1));
    uint32_t *order = order_by_keys(NULL, count, places);
    struct address_range *sorted = xcalloc(index->ranges.capacity = count, sizeof *sorted);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && places[order[end]] == places[order[first]]; end++)
            sorted[end] = index->ranges.items[order[end]];
        qsort(sorted + first, end - first, sizeof *sorted, compare_starts);
    }
    free(index->ranges.items);
    index->ranges.items = sorted;
    free(order);
    free(places);
}

void range_index_sort(struct range_index *index) {
    if (!index->ranges.count)
        return;
    sort_by_start(index);
    struct address_range *ranges = index->ranges.items;
    for (size_t i = 1; i < index->ranges.count; i++)
        if (ranges[i].reach < ranges[i - 1].reach)
            ranges[i].reach = ranges[i - 1].reach;
}

const struct address_range *range_index_find_range(const struct range_index *index,
                                                   uint64_t address) {
    const struct address_range *ranges = index->ranges.items;
    size_t low = 0;
    for (size_t high = index->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct address_range *best = NULL;
    while (low-- > 0 && ranges[low].reach > address)
        if (ranges[low].end > address && (!best || ranges[low].rank > best->rank))
            best = &ranges[low];
    return best;
}

uint32_t range_index_find(const struct range_index *index, uint64_t address) {
    const struct address_range *range = range_index_find_range(index, address);
    return range ? range->id : NO_ID;
}

void range_index_release(struct range_index *index) {
    free(index->ranges.items);
    *index = (struct range_index){0};
}
