// Which stream alone has had blocks in each stretch of addresses. Its heap events there are in
// order by their place in the stream, and need no exact time. Once a second stream comes, the
// stretch is shared for good. Takes no lock.
//
// A thread marks a stretch before it frees a block there, or hands one out. So whoever gets that
// address next sees the mark.
#ifndef COLLECTOR_STREAM_OWNERS_H
#define COLLECTOR_STREAM_OWNERS_H

#include "collector/system/compiler.h"

// Stretches that are 4 GiB apart have one mark.
enum { OWNED_STRETCH_SHIFT = 14, OWNER_MARKS = 1 << 18 };
// Streams past the last number own nothing.
enum { MARK_UNUSED, MARK_SHARED, FIRST_OWNER, NO_OWNER = UINT8_MAX };

extern HIDDEN _Atomic uint8_t owner_marks[OWNER_MARKS];

uint8_t owner_take_number(void);
void owners_after_fork(void);

ALWAYS_INLINE _Atomic uint8_t *owner_mark_of(const void *block) {
    return &owner_marks[((uintptr_t)block >> OWNED_STRETCH_SHIFT) % OWNER_MARKS];
}

// Marks the block's stretch. False if it is shared.
ALWAYS_INLINE bool owner_claim(uint8_t owner, const void *block) {
    _Atomic uint8_t *mark = owner_mark_of(block);
    uint8_t seen = atomic_load_explicit(mark, memory_order_relaxed);
    if (likely(seen == owner))
        return true;
    if (seen == MARK_UNUSED && owner != NO_OWNER &&
        atomic_compare_exchange_strong(mark, &seen, owner))
        return true;
    if (seen != MARK_SHARED)
        *mark = MARK_SHARED;
    return false;
}

#endif
