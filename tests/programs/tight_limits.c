// Programs that live close to a limit on their memory. Run them with MALLOC_ARENA_MAX=1.
#include "testing.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { STACK_BYTES = 1 << 16, NOBODY = 65534 };

static pthread_barrier_t started;
static long argument;

static void set_limit(int resource, size_t size_bytes) {
    if (setrlimit(resource, &(struct rlimit){size_bytes, size_bytes}))
        exit(STATUS_UNSUPPORTED);
}

static long mapped_kib(void) {
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fscanf(statm, "%ld", &pages) == 1 && fclose(statm) == 0);
    return pages * sysconf(_SC_PAGESIZE) / 1024;
}

static void *work_and_stay(void *unused) {
    churn("thread", 1, 16);
    pthread_barrier_wait(&started);
    pause();
    return unused;
}

static void start_small_threads(long count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&started, NULL, 2);
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, &attributes, work_and_stay, NULL) == 0);
        pthread_barrier_wait(&started);
    }
}

// 200 of them need 16 MiB.
static void threads_in_128_mib(void) {
    set_limit(RLIMIT_AS, 128 << 20);
    start_small_threads(argument);
}

static void threads_in_locked_memory(void) {
    set_limit(RLIMIT_MEMLOCK, 8 << 20);
    CHECK(getuid() != 0 || setuid(NOBODY) == 0); // root has no limit
    if (mlockall(MCL_CURRENT | MCL_FUTURE))
        exit(STATUS_UNSUPPORTED);
    start_small_threads(argument);
}

// Prints the address space that each thread took, and what is left of that once tracing has
// stopped.
static void cost_of_threads(void) {
    churn("main", 1, 16);
    long before_kib = mapped_kib();
    start_small_threads(argument);
    long running_kib = mapped_kib();
    unlink("trace.zst");
    churn("main", 100000, 16);
    printf("%ld %ld\n", (running_kib - before_kib) / argument,
           (mapped_kib() - before_kib) / argument);
}

// Prints how many blocks it got. With threads, the tracer holds enough to be worth giving back.
static void until_malloc_fails(void) {
    set_limit(RLIMIT_AS, 128 << 20);
    start_small_threads(argument);
    long count = 0;
    spantrace_begin("work");
    while (keep(malloc(65536)))
        count++;
    spantrace_end();
    fprintf(stderr, "%ld\n", count);
}

int main(int argc, char **argv) {
    argument = atol(argv[argc - 1]);
    SCENARIO(threads_in_128_mib);
    SCENARIO(threads_in_locked_memory);
    SCENARIO(cost_of_threads);
    SCENARIO(until_malloc_fails);
    return 2;
}
