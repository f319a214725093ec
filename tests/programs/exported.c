// Scenarios for the exports. The comments give the numbers that a viewer must show.
#include "testing.h"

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
        spantrace_end();
        ping(3);
        spantrace_mark("served");
    }
}

static void *help(void *handle) {
    pthread_setname_np(pthread_self(), "helper");
    spantrace_enter(*(spantrace_handle *)handle);
    churn("helped", 10, 50);
    spantrace_exit();
    return NULL;
}

// The heap peaks in "burst", with a block of a million bytes.
static void requests(long count) {
    SPANTRACE_SCOPE("run");
    spantrace_handle handle = spantrace_current();
    serve(count);
    spantrace_mark("half");
    churn("burst", 1, 1000000);
    join_thread(start_thread(help, &handle));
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
    }
}

// The child frees 5,000 inherited bytes, loses 300 in an exec, and then serves 2 requests.
static void family(char *program) {
    SPANTRACE_SCOPE("family");
    void *inherited = keep(malloc(5000));
    pid_t child = fork();
    if (child == 0) {
        free(inherited);
        leak(300);
        execl(program, program, "serve", "2", NULL);
    }
    expect_success(child);
}

// All but the innermost span are still open at the kill. Each leaks one byte.
static void nest(long depth) {
    for (long i = 0; i < depth; i++) {
        spantrace_begin(i % 2 ? "odd" : "even");
        leak(1);
    }
    spantrace_end();
    raise(SIGKILL);
}

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// 30 ms of CPU time in "spin", and next to none in "sleep".
static void spin_and_sleep(void) {
    spantrace_begin("spin");
    for (double start = cpu_ms(); cpu_ms() < start + 30;)
        keep(NULL);
    spantrace_end();
    spantrace_begin("sleep");
    usleep(50000);
    spantrace_end();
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
