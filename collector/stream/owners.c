#include "collector/stream/owners.h"

#include "collector/system/pages.h"

_Alignas(LARGEST_PAGE_BYTES) _Atomic uint8_t owner_marks[OWNER_MARKS] LARGE;

static _Atomic uint64_t owner_count;

uint8_t owner_take_number(void) {
    uint64_t number = FIRST_OWNER + owner_count++;
    return number < NO_OWNER ? (uint8_t)number : NO_OWNER;
}

void owners_after_fork(void) {
    if (owner_count)
        pages_replace((void *)owner_marks, sizeof owner_marks);
    owner_count = 0;
}
