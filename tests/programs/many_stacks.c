// many_stacks THREADS LEVELS: in the span "paths", each thread allocates once from each of 2^LEVELS
// call paths: 10 bytes in `small` and 30 in `large` by turns. Prints the peak resident size in KiB.
#include "testing.h"

enum { MAX_THREADS = 64 };

static long levels;
static pthread_barrier_t all_here; // so that no thread inherits another's recorder
static __thread void *held;

static NOINLINE void small(void) {
    held = malloc(10);
}

static NOINLINE void large(void) {
    held = malloc(30);
}

static NOINLINE void descend(long level) {
    if (level == 1) {
        free(held);
        small();
        free(held);
        large();
    } else {
        descend(level - 1);
        descend(level - 1);
    }
    keep(held);
}

static void *work(void *unused) {
    spantrace_begin("paths");
    descend(levels);
    free(held);
    spantrace_end();
    pthread_barrier_wait(&all_here);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[MAX_THREADS];
    CHECK(argc == 3);
    long count = strtol(argv[1], NULL, 10);
    levels = strtol(argv[2], NULL, 10);
    CHECK(count <= MAX_THREADS && pthread_barrier_init(&all_here, NULL, (unsigned)count) == 0);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(work, NULL);
    for (long i = 0; i < count; i++)
        join_thread(threads[i]);
    print_peak_resident_kib();
    return 0;
}
