// A program without spans, for --span. Each scenario checks that it behaves as it would unpatched.
// Functions that are to be patched are called spanned_*.
#include "testing.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <immintrin.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __clang__
#define WHOLE NOINLINE
#else
#define WHOLE __attribute__((noipa))
#endif

enum { ROUNDS = 3000 }; // enough for the recorder's slow paths to come up too

static void allocate(size_t size) {
    free(keep(malloc(size)));
}

WHOLE void spanned_inner(void) {
    allocate(10);
}

WHOLE void spanned_outer(int inner_calls) {
    allocate(100);
    for (int i = 0; i < inner_calls; i++)
        spanned_inner();
    keep(NULL);
}

static void nesting(void) {
    for (int i = 0; i < 1000; i++)
        spanned_outer(3);
    spanned_inner();
}

struct large {
    long words[100];
};

WHOLE struct large spanned_large(long a, long b, long c, long d, long e, struct large all, long f) {
    for (int i = 0; i < 100; i++)
        all.words[i] += a + b + c + d + e + f;
    return all;
}

WHOLE double spanned_variadic(int count, ...) {
    va_list rest;
    va_start(rest, count);
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += va_arg(rest, double) * (double)va_arg(rest, long);
    va_end(rest);
    return sum;
}

WHOLE _Complex long double spanned_x87(long double real, __int128 imaginary) {
    return __builtin_complex(real, (long double)imaginary);
}

WHOLE __attribute__((target("avx"))) __m256d spanned_vector(__m256d a, __m256d b) {
    return _mm256_add_pd(a, b);
}

static __attribute__((target("avx"))) void check_vectors(double i) {
    __m256d sum = spanned_vector(_mm256_set_pd(i, 2, 3, 4), _mm256_set_pd(10, 20, 30, 40));
    CHECK(sum[3] == i + 10 && sum[2] == 22 && sum[0] == 44);
}

static void arguments(void) {
    struct large all;
    for (int i = 0; i < 100; i++)
        all.words[i] = i;
    for (long i = 0; i < ROUNDS; i++) {
        struct large sums = spanned_large(1, 2, 3, 4, 5, all, i);
        CHECK(sums.words[0] == 15 + i && sums.words[99] == 114 + i);
        CHECK(spanned_variadic(9, 1., 1L, 2., 1L, 3., 1L, 4., 1L, 5., 1L, 6., 1L, 7., 1L, 8., 1L,
                               .5, 2 * i) == 36. + (double)i);
        _Complex long double both = spanned_x87(i, (__int128)1 << 70);
        CHECK(__real__ both == i && __imag__ both == 0x1p70L);
        if (__builtin_cpu_supports("avx"))
            check_vectors((double)i);
    }
}

WHOLE int spanned_recursion(int depth) {
    return depth ? 1 + (int)(long)keep((void *)(long)spanned_recursion(depth - 1)) : 0;
}

static void recursion(void) {
    CHECK(spanned_recursion(20000) == 20000);
}

WHOLE int spanned_odd(long number);

WHOLE int spanned_even(long number) {
    return number ? spanned_odd(number - 1) : 1;
}

WHOLE int spanned_odd(long number) {
    return number ? spanned_even(number - 1) : 0;
}

WHOLE void *spanned_malloc(size_t size) {
    return malloc(size);
}

WHOLE void *spanned_wrapper(size_t size) {
    return spanned_malloc(size + 1);
}

static void tail_calls(void) {
    CHECK(spanned_even(1000000) == 1); // more than the stack could hold
    free(keep(spanned_wrapper(76)));
    allocate(5000);
}

static sigjmp_buf landing;

WHOLE void spanned_jump(int depth) {
    if (depth)
        spanned_jump(depth - 1);
    else if (keep(landing))
        siglongjmp(landing, 1);
    keep(NULL);
}

// After the jump its frame is larger, and covers those that were left.
WHOLE void spanned_catcher(void) {
    if (!sigsetjmp(landing, 0))
        spanned_jump(4);
    keep(__builtin_alloca(4096));
    allocate(100);
}

static void long_jumps(void) {
    for (int i = 0; i < ROUNDS; i++)
        spanned_catcher();
    allocate(5000);
}

static pthread_barrier_t is_waiting;
static int cleanups;

static void clean_up(void *unused) {
    (void)unused;
    cleanups++;
}

WHOLE void spanned_wait(void) {
    pthread_cleanup_push(clean_up, NULL);
    pthread_barrier_wait(&is_waiting);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
}

WHOLE void *spanned_thread(void *unused) {
    pthread_cleanup_push(clean_up, NULL);
    spanned_wait();
    pthread_cleanup_pop(0);
    return unused;
}

static void cancellation(void) {
    CHECK(pthread_barrier_init(&is_waiting, NULL, 2) == 0);
    pthread_t thread = start_thread(spanned_thread, NULL);
    pthread_barrier_wait(&is_waiting);
    void *result = NULL;
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    CHECK(result == PTHREAD_CANCELED && cleanups == 2);
}

static _Atomic long handled;

WHOLE void spanned_handler_work(void) {
    handled++;
}

static void handle(int number) {
    (void)number;
    spanned_handler_work();
}

static void *interrupt(void *target) {
    for (long sent = 0; sent < 200; sent++) {
        pthread_kill(*(pthread_t *)target, SIGUSR1);
        while (handled == sent)
            usleep(50);
    }
    return NULL;
}

// Prints how often it called spanned_inner.
static void signals(void) {
    signal(SIGUSR1, handle);
    pthread_t self = pthread_self(), other = start_thread(interrupt, &self);
    long calls = 0;
    for (; handled < 200; calls++) {
        spanned_inner();
        if (calls % 1000 == 999)
            usleep(100);
    }
    join_thread(other);
    dprintf(STDOUT_FILENO, "%ld\n", calls);
}

static void *call_often(void *unused) {
    for (int i = 0; i < ROUNDS; i++)
        spanned_outer(1);
    return unused;
}

static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++)
        all[i] = start_thread(call_often, NULL);
    for (int i = 0; i < 4; i++)
        join_thread(all[i]);
}

WHOLE pid_t spanned_fork(void) {
    pid_t child = fork();
    if (!child)
        spanned_inner();
    return (pid_t)(long)keep((void *)(long)child);
}

WHOLE void spanned_exit(void) {
    exit(0);
}

static void forks(void) {
    pid_t child = spanned_fork();
    if (!child)
        spanned_exit();
    expect_success(child);
    if (!(child = fork()))
        execl("/proc/self/exe", "unmarked", "nesting", NULL);
    expect_success(child);
}

static ucontext_t scheduler, fiber_contexts[2];

WHOLE long spanned_yield(int fiber, long value) {
    swapcontext(&fiber_contexts[fiber], &scheduler);
    return (long)keep((void *)value);
}

static void run_fiber(int fiber) {
    for (long i = 0; i < 100; i++)
        CHECK(spanned_yield(fiber, i + fiber) == i + fiber);
}

WHOLE void spanned_resume(int fiber) {
    swapcontext(&scheduler, &fiber_contexts[fiber]);
    keep(NULL);
}

static void fibers(void) {
    enum { STACK_BYTES = 64 << 10 };
    for (int i = 0; i < 2; i++) {
        getcontext(&fiber_contexts[i]);
        fiber_contexts[i].uc_stack = (stack_t){malloc(STACK_BYTES), .ss_size = STACK_BYTES};
        fiber_contexts[i].uc_link = &scheduler;
        makecontext(&fiber_contexts[i], (void (*)(void))run_fiber, 1, i);
    }
    for (int i = 0; i < 2 * 101; i++)
        spanned_resume(i % 2);
}

WHOLE void spanned_backtrace(int depth) {
    void *addresses[64];
    if (depth)
        spanned_backtrace(depth - 1);
    for (int i = 0, count = depth ? 0 : backtrace(addresses, 64); i < count; i++) {
        Dl_info found;
        CHECK(dladdr(addresses[i], &found));
        printf("%s+%tx\n", found.dli_fname, (char *)addresses[i] - (char *)found.dli_fbase);
    }
    keep(NULL);
}

static void own_backtrace(void) {
    spanned_backtrace(3);
}

WHOLE void spanned_labelled(int unused, const char *text) {
    keep((char *)text + unused);
}

static void labels(void) {
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    spanned_labelled(0, "/users/42");
    spanned_labelled(0, NULL);
    spanned_labelled(0, (char *)17);
    spanned_labelled(0, strcpy(pages + 4096 - sizeof "edge", "edge"));
    spanned_labelled(0, memset(pages + 4000, 'x', 96)); // it has no end
}

WHOLE void *spanned_open(const char *name) {
    return dlopen(name, RTLD_NOW);
}

// By a bare name, which only the RUNPATH of dlopen's caller leads to.
static void plug_in(void) {
    for (int i = 0; i < 3; i++) {
        void *library = spanned_open("libunmarked.so");
        CHECK(library);
        ((void (*)(void))dlsym(library, "plug_in_work"))();
        CHECK(dlclose(library) == 0);
    }
}

int main(int argc, char **argv) {
    SCENARIO(nesting);
    SCENARIO(arguments);
    SCENARIO(recursion);
    SCENARIO(tail_calls);
    SCENARIO(long_jumps);
    SCENARIO(cancellation);
    SCENARIO(signals);
    SCENARIO(threads);
    SCENARIO(forks);
    SCENARIO(fibers);
    SCENARIO(own_backtrace);
    SCENARIO(labels);
    SCENARIO(plug_in);
    return 2;
}
