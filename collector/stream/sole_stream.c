#include "collector/stream/sole_stream.h"

// A claim moves a cache line between all the cores, so busy threads claim ever more rarely.
enum { MAX_EXTRA_EVENTS = 1 << 14 };

struct sole_stream sole_stream;

void sole_stream_claim(struct sole_claim *claim) {
    uintptr_t once = (uintptr_t)claim | CLAIMED_ONCE;
    claim->event_count = 0;
    if (atomic_compare_exchange_strong(&sole_stream.claim, &once, (uintptr_t)claim)) {
        claim->extra_events = 0;
        return;
    }
    sole_stream.claim = (uintptr_t)claim | CLAIMED_ONCE;
    if (claim->extra_events < MAX_EXTRA_EVENTS)
        claim->extra_events = 2 * claim->extra_events + 1;
}
