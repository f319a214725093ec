#include "analyze/symbols/range_index.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t id,
                     uint32_t rank) {
    ARRAY_PUSH(&index->ranges, (struct address_range){start, end, end, id, rank});
}

static int compare_starts(const void *left, const void *right) {
    const struct address_range *a = left;
    const struct address_range *b = right;
    return compare_numbers(a->start, b->start) ?: compare_numbers(a->id, b->id);
}

void range_index_sort(struct range_index *index) {
    struct address_range *ranges = index->ranges.items;
    if (!ranges)
        return;
    qsort(ranges, index->ranges.count, sizeof *ranges, compare_starts);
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
