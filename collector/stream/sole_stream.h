// While one stream alone has events, its order is the order, so its heap events need neither a
// fence nor an exact time. That is the sole stream. Takes no lock.
//
// Any other stream's event revokes this, after it has read the clock. So whatever the sole stream
// does because of that event gets an exact time, and a later one. A stream becomes the sole one by
// claiming it twice, many events apart, with no other stream's event between.
#ifndef COLLECTOR_STREAM_SOLE_STREAM_H
#define COLLECTOR_STREAM_SOLE_STREAM_H

#include "collector/system/compiler.h"

// Each stream has one, all zero at first.
struct sole_claim {
    uint32_t event_count;  // of the stream at its last claim; it may wrap
    uint32_t extra_events; // to wait for the next; it grows while other streams are busy
};

enum { EVENTS_BETWEEN_CLAIMS = 256, CLAIMED_ONCE = 1 };

// 0, or the address of the sole stream's claim, or of a claim with CLAIMED_ONCE. Every hook reads
// it, so it has a cache line of its own.
extern HIDDEN struct sole_stream { _Alignas(64) _Atomic uintptr_t claim; } sole_stream;

// Claims it, if the stream has had enough events since its last claim. Returns in how many more it
// is worth calling again.
uint32_t sole_stream_claim_if_due(struct sole_claim *claim, uint32_t event_count);

ALWAYS_INLINE bool is_sole_stream(const struct sole_claim *claim) {
    return atomic_load_explicit(&sole_stream.claim, memory_order_relaxed) == (uintptr_t)claim;
}

ALWAYS_INLINE void sole_stream_revoke_others(const struct sole_claim *own) {
    uintptr_t other = atomic_load_explicit(&sole_stream.claim, memory_order_relaxed);
    if (unlikely(other && (other & ~(uintptr_t)CLAIMED_ONCE) != (uintptr_t)own))
        atomic_store_explicit(&sole_stream.claim, 0, memory_order_relaxed);
}

#endif
