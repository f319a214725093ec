#include "collector/state/free_filter.h"

enum { PINNED = UINT8_MAX };

uint8_t free_filter[1 << FREE_FILTER_BITS] LARGE;

static void adjust(const void *block, int change) {
    uint8_t *count = free_filter_count(block);
    uint8_t seen = __atomic_load_n(count, __ATOMIC_RELAXED);
    while (seen != PINNED &&
           !__atomic_compare_exchange_n(count, &seen, (uint8_t)(seen + change), true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
    }
}

void free_filter_add(const void *block) {
    adjust(block, 1);
}

void free_filter_remove(const void *block) {
    adjust(block, -1);
}

void free_filter_pin(const void *block) {
    __atomic_store_n(free_filter_count(block), PINNED, __ATOMIC_SEQ_CST);
}

void free_filter_clear(void) {
    for (size_t i = 0; i < sizeof free_filter; i++)
        if (free_filter[i] && free_filter[i] != PINNED)
            free_filter[i] = 0;
}
