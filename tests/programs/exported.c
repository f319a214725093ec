// Scenarios for the exports. The comments give the numbers that a viewer must show. It runs under
// steady_clock.c, so each usleep takes exactly its time.
#include "testing.h"

#include <semaphore.h>
#include <signal.h>
#include <time.h>

static inline __attribute__((always_inline)) void *inlined(size_t size) {
    return keep(malloc(size)); // the allocating line
}

static NOINLINE void leak(size_t size) {
    keep(inlined(size));
}

static NOINLINE void scratch(size_t size) {
    free(keep(malloc(size)));
}

static NOINLINE void ping(int depth);

static NOINLINE void pong(int depth) {
    ping(depth - 1);
    keep(NULL);
}

static NOINLINE void ping(int depth) {
    if (depth)
        pong(depth);
    else
        scratch(7);
    keep(NULL);
}

// Each request leaks 100 bytes, and frees 1,000 and 7.
static void serve(long requests) {
    for (long i = 0; i < requests; i++) {
        SPANTRACE_SCOPE("request");
        spantrace_label("/users/42");
        spantrace_count("rows", 3);
        leak(100);
        spantrace_begin("parse");
        scratch(1000);
        usleep(2);
        spantrace_end();
        ping(3);
        usleep(1 + i * 7 % 500);
        spantrace_mark("served");
    }
}

static sem_t resumed;

static void *help(void *handle) {
    sem_wait(&resumed);
    usleep(10);
    pthread_setname_np(pthread_self(), "helper");
    spantrace_enter(*(spantrace_handle *)handle);
    usleep(5);
    spantrace_begin("helped");
    for (int i = 0; i < 10; i++) {
        free(keep(malloc(50)));
        usleep(4);
    }
    spantrace_end();
    spantrace_exit();
    return NULL;
}

// What pthread_create allocates depends on the C library, so it is left out.
static void get_help(spantrace_handle handle) {
    sem_init(&resumed, 0, 0);
    spantrace_pause();
    pthread_t helper = start_thread(help, &handle);
    spantrace_resume();
    sem_post(&resumed);
    join_thread(helper);
}

static NOINLINE void hold_a_million(void) {
    SPANTRACE_SCOPE("burst");
    void *block = keep(malloc(1000000));
    usleep(1000);
    free(block);
}

// The heap peaks in "burst", with a block of a million bytes.
static void requests(long count) {
    SPANTRACE_SCOPE("run");
    serve(count);
    usleep(10);
    spantrace_mark("half");
    usleep(10);
    hold_a_million();
    get_help(spantrace_current());
    usleep(10);
    serve(count);
}

// The span of the nth argument leaks 10 * n bytes.
static void names(char **texts) {
    for (size_t i = 0; texts[i]; i++) {
        SPANTRACE_SCOPE(texts[i]);
        spantrace_label(texts[i]);
        spantrace_count(texts[i], 1);
        spantrace_mark(texts[i]);
        pthread_setname_np(pthread_self(), texts[i]);
        leak(10 * (i + 1));
        usleep(10);
    }
}

// The child frees 5,000 inherited bytes, loses 300 in an exec, and then serves 2 requests.
static void family(char *program) {
    SPANTRACE_SCOPE("family");
    void *inherited = keep(malloc(5000));
    usleep(10);
    pid_t child = fork();
    if (child == 0) {
        usleep(10);
        free(inherited);
        usleep(10);
        leak(300);
        execl(program, program, "serve", "2", NULL);
    }
    expect_success(child);
    usleep(10);
}

// All but the innermost span are still open at the kill. Each leaks one byte.
static void nest(long depth) {
    for (long i = 0; i < depth; i++) {
        spantrace_begin(i % 2 ? "odd" : "even");
        leak(1);
        usleep(1);
    }
    spantrace_end();
    raise(SIGKILL);
}

// 30 ms of CPU time in "spin", and next to none in "sleep". Prints the microseconds used in all.
static void spin_and_sleep(void) {
    spantrace_begin("spin");
    for (clock_t end = clock() + 30 * CLOCKS_PER_SEC / 1000; clock() < end;)
        keep(NULL);
    spantrace_end();
    spantrace_begin("sleep");
    usleep(50000);
    spantrace_end();
    printf("%ld\n", (long)clock());
}

static void ticks(long count) {
    for (long i = 0; i < count; i++)
        churn("tick", 1, 16);
}

static void no_spans(void) {
    leak(100);
    scratch(1000);
}

int main(int argc, char **argv) {
    usleep(10); // so that an exec takes time
    SCENARIO(spin_and_sleep);
    SCENARIO(no_spans);
    CHECK(argc > 1);
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "requests") == 0)
        requests(count);
    else if (strcmp(argv[1], "serve") == 0)
        serve(count);
    else if (strcmp(argv[1], "ticks") == 0)
        ticks(count);
    else if (strcmp(argv[1], "nest") == 0)
        nest(count);
    else if (strcmp(argv[1], "names") == 0)
        names(argv + 2);
    else
        family(argv[0]);
    return 0;
}
