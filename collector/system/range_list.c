#include "collector/system/range_list.h"

enum { UNIT_BYTES = 1 << RANGE_UNIT_SHIFT };

// 0 if it is empty, or cannot be put into a word.
static uint64_t pack(uint64_t start, uint64_t end) {
    uint64_t first = start / UNIT_BYTES, length = (end - start) / UNIT_BYTES;
    bool fits =
        start < end && !(first >> (64 - RANGE_LENGTH_BITS)) && !(length >> RANGE_LENGTH_BITS);
    return fits ? first << RANGE_LENGTH_BITS | length : 0;
}

static uint64_t end_of(struct address_range range) {
    return (range.start + range.size + UNIT_BYTES - 1) & -(uint64_t)UNIT_BYTES;
}

static void insert(struct range_list *list, uint64_t added) {
    for (uint64_t i = 0; added && i < MAX_LISTED_RANGES; i++) {
        uint64_t unused = 0;
        if (list->ranges[i] || !atomic_compare_exchange_strong(&list->ranges[i], &unused, added))
            continue;
        for (uint64_t count = list->count;
             count <= i && !atomic_compare_exchange_weak(&list->count, &count, i + 1);) {
        }
        return;
    }
}

void range_list_add(struct range_list *list, struct address_range range) {
    for (uint64_t i = 0, count = list->count; i < count; i++) {
        uint64_t listed = list->ranges[i];
        if (listed_start(listed) <= range.start && end_of(range) <= listed_end(listed))
            return;
    }
    insert(list, pack(range.start, end_of(range)));
}

void range_list_remove(struct range_list *list, struct address_range range) {
    uint64_t end = end_of(range);
    for (uint64_t i = 0, count = list->count; i < count; i++) {
        uint64_t listed = list->ranges[i];
        while (listed_start(listed) < end && range.start < listed_end(listed)) {
            if (atomic_compare_exchange_weak(&list->ranges[i], &listed,
                                             pack(listed_start(listed), range.start))) {
                insert(list, pack(end, listed_end(listed)));
                break;
            }
        }
    }
}

bool range_list_holds(const struct range_list *list, uintptr_t address) {
    for (uint64_t i = 0, count = list->count; i < count; i++) {
        uint64_t listed = list->ranges[i];
        if (listed_start(listed) <= address && address < listed_end(listed))
            return true;
    }
    return false;
}
