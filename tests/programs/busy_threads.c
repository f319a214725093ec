// busy_threads THREADS BLOCKS [kill]: each thread allocates and frees BLOCKS blocks of 24 bytes in
// the span "work". All have done half of them at the mark "half".
#include "testing.h"

#include <signal.h>

enum { MAX_THREADS = 64 };

static long blocks;
static pthread_barrier_t halfway;

static void *work(void *unused) {
    churn("work", blocks / 2, 24);
    if (pthread_barrier_wait(&halfway))
        spantrace_mark("half");
    pthread_barrier_wait(&halfway);
    churn("work", blocks / 2, 24);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc >= 3);
    long count = strtol(argv[1], NULL, 10);
    blocks = strtol(argv[2], NULL, 10);
    CHECK(count <= MAX_THREADS && pthread_barrier_init(&halfway, NULL, count) == 0);
    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(work, NULL);
    for (long i = 0; i < count; i++)
        join_thread(threads[i]);
    return argc > 3 ? raise(SIGKILL) : 0;
}
