// Loads from a stack whose unwind data may be wrong. Asks the kernel once about each page.
#ifndef COLLECTOR_STACK_SAFE_LOAD_H
#define COLLECTOR_STACK_SAFE_LOAD_H

#include "collector/system/kernel.h"

enum { READABLE_PAGE_SHIFT = 12, READABLE_PAGE_COUNT = 128 };

struct readable_pages {
    uintptr_t numbers_plus_one[READABLE_PAGE_COUNT];
};

ALWAYS_INLINE bool safe_load(struct readable_pages *pages, uintptr_t address, uintptr_t *value) {
    uintptr_t page = address >> READABLE_PAGE_SHIFT;
    uintptr_t *known = &pages->numbers_plus_one[page % READABLE_PAGE_COUNT];
    if (unlikely(!address || address % sizeof *value))
        return false;
    if (unlikely(*known != page + 1)) {
        if (!address_is_readable(address))
            return false;
        *known = page + 1;
    }
    *value = *(const uintptr_t *)address;
    return true;
}

#endif
