#include "collector/stream/sole_stream.h"

// A claim moves a cache line between all the cores, so busy threads claim ever more rarely.
enum { MAX_EXTRA_EVENTS = 1 << 14 };

struct sole_stream sole_stream;

static void make_claim(struct sole_claim *claim) {
    uintptr_t once = (uintptr_t)claim | CLAIMED_ONCE;
    if (atomic_compare_exchange_strong(&sole_stream.claim, &once, (uintptr_t)claim)) {
        claim->extra_events = 0;
        return;
    }
    sole_stream.claim = (uintptr_t)claim | CLAIMED_ONCE;
    if (claim->extra_events < MAX_EXTRA_EVENTS)
        claim->extra_events = 2 * claim->extra_events + 1;
}

uint32_t sole_stream_claim_if_due(struct sole_claim *claim, uint32_t event_count) {
    if (!is_sole_stream(claim) &&
        event_count - claim->event_count >= EVENTS_BETWEEN_CLAIMS + claim->extra_events) {
        claim->event_count = event_count;
        make_claim(claim);
    }
    return is_sole_stream(claim) ? UINT32_MAX : EVENTS_BETWEEN_CLAIMS + claim->extra_events;
}
