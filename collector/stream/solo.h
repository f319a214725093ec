// While one stream alone has events, its order is the order, so its heap events need neither a
// fence nor an exact time. That stream is the soloist. Takes no lock.
//
// Any other stream's event ends the solo, after it has read the clock. So whatever the soloist does
// because of that event gets an exact time, and a later one. A stream becomes the soloist by asking
// twice, many events apart, with no other stream's event between.
#ifndef COLLECTOR_STREAM_SOLO_H
#define COLLECTOR_STREAM_SOLO_H

#include "collector/system/compiler.h"

// A stream's own count of its events with exact times. All zero to begin with.
struct solo_bid {
    uint32_t event_count;
    uint32_t extra_wait; // in events; it grows while other streams are busy
};

enum { SOLO_WAIT_EVENTS = 256, SOLO_ASKED = 1 };

// 0, or the address of the soloist's bid, or with SOLO_ASKED that of one which has asked once.
extern HIDDEN struct soloist { _Alignas(64) _Atomic uintptr_t bid; } soloist;

void solo_ask(struct solo_bid *bid);

ALWAYS_INLINE bool solo_is_held_by(const struct solo_bid *bid) {
    return atomic_load_explicit(&soloist.bid, memory_order_relaxed) == (uintptr_t)bid;
}

ALWAYS_INLINE void solo_end_others(const struct solo_bid *own) {
    uintptr_t other = atomic_load_explicit(&soloist.bid, memory_order_relaxed);
    if (unlikely(other && (other & ~(uintptr_t)SOLO_ASKED) != (uintptr_t)own))
        atomic_store_explicit(&soloist.bid, 0, memory_order_relaxed);
}

ALWAYS_INLINE void solo_count_event(struct solo_bid *bid) {
    solo_end_others(bid);
    if (unlikely(++bid->event_count >= SOLO_WAIT_EVENTS + bid->extra_wait))
        solo_ask(bid);
}

#endif
