#include "collector/stream/solo.h"

// Each refusal moves the word between all the cores, so busy threads ask ever more rarely.
enum { MAX_EXTRA_WAIT = 1 << 14 };

struct soloist soloist;

void solo_ask(struct solo_bid *bid) {
    uintptr_t asked = (uintptr_t)bid | SOLO_ASKED;
    bid->event_count = 0;
    if (atomic_compare_exchange_strong(&soloist.bid, &asked, (uintptr_t)bid)) {
        bid->extra_wait = 0;
        return;
    }
    soloist.bid = (uintptr_t)bid | SOLO_ASKED;
    if (bid->extra_wait < MAX_EXTRA_WAIT)
        bid->extra_wait = 2 * bid->extra_wait + 1;
}
