// first_hand_over COUNT: one thread allocates COUNT blocks of 2,000 bytes, each far from all
// earlier ones, and a second frees each at once. Both keep busy with blocks of their own meanwhile,
// so the times of their streams lag.
#include "testing.h"

#include <sched.h>
#include <stdatomic.h>

enum { GAP_BYTES = 40 << 10, TURNS_A_YIELD = 64 };

static _Atomic(void *) slot;
static long count;

static void wait_until_slot_is(int is_full) {
    for (int turn = 1; (slot != NULL) != is_full; turn++) {
        free(keep(malloc(200)));
        if (turn % TURNS_A_YIELD == 0)
            sched_yield();
    }
}

static void *take_blocks(void *unused) {
    for (long i = 0; i < count; i++) {
        wait_until_slot_is(1);
        free(atomic_exchange(&slot, NULL));
    }
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    count = strtol(argv[1], NULL, 10);
    pthread_t taker = start_thread(take_blocks, NULL);
    for (long i = 0; i < count; i++) {
        keep(malloc(GAP_BYTES));
        wait_until_slot_is(0);
        slot = malloc(2000);
    }
    join_thread(taker);
    return 0;
}
