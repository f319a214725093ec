// hand_over COUNT: four threads swap COUNT blocks in all through a few shared slots, so each frees
// and reallocates the others' blocks. Thread n asks for 41 + n bytes, which is one size class: an
// address that is matched with the wrong allocation changes the bytes freed.
#include "testing.h"

#include <stdatomic.h>

enum { THREADS = 4, SLOTS = 8 };

static _Atomic(void *) slots[SLOTS];
static long count_per_thread;

static void *swap_blocks(void *number) {
    SPANTRACE_SCOPE("swap");
    size_t size = 41 + (size_t)number;
    void *spare = NULL;
    for (long i = 0; i < count_per_thread; i++) {
        if (i % 16 == 0) {
            spare = realloc(spare, size);
        } else {
            free(spare);
            spare = malloc(size);
        }
        spare = atomic_exchange(&slots[i % SLOTS], spare);
    }
    free(spare);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    count_per_thread = strtol(argv[1], NULL, 10) / THREADS;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(swap_blocks, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    SPANTRACE_SCOPE("swap");
    for (size_t i = 0; i < SLOTS; i++)
        free(slots[i]);
    return 0;
}
