// taking_turns TURNS: two threads in turn hold a block of 64 KiB, so there are never two. The first
// is always busy with small blocks, mostly alone, so the time of its stream lags.
#include "testing.h"

#include <sched.h>
#include <stdatomic.h>

enum { BLOCK_BYTES = 64 << 10, SMALL_BLOCKS_A_TURN = 1000, WAITS_A_YIELD = 64 };

static _Atomic long turn;
static long turn_count;

static void *take_turns(void *first) {
    int is_busy = !first;
    for (long mine = (long)first; mine < turn_count; mine += 2) {
        for (int wait = 1; turn != mine; wait++) {
            if (is_busy)
                free(keep(malloc(200)));
            if (wait % WAITS_A_YIELD == 0)
                sched_yield();
        }
        void *block = keep(malloc(BLOCK_BYTES));
        for (int i = 0; is_busy && i < SMALL_BLOCKS_A_TURN; i++)
            free(keep(malloc(200)));
        free(block);
        turn++;
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    turn_count = strtol(argv[1], NULL, 10);
    pthread_t other = start_thread(take_turns, (void *)1);
    take_turns(NULL);
    join_thread(other);
    return 0;
}
