// What the test programs share. Their allocations are inside spans, apart from the C library's.
#ifndef TESTS_PROGRAMS_TESTING_H
#define TESTS_PROGRAMS_TESTING_H

#include <pthread.h>
#include <spantrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

// The status that asks the test to skip: this machine does not allow what the program needs.
enum { STATUS_UNSUPPORTED = 77 };

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s (%m)\n", __FILE__, __LINE__, #condition);                   \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

// Keeps the compiler from removing an allocation or making a tail call.
static inline void *keep(void *block) {
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

// Clears the pointers that earlier calls have left below the caller's frame.
__attribute__((unused)) static NOINLINE void wipe_stack(void) {
    char litter[16 << 10];
    keep(memset(litter, 0, sizeof litter));
}

// Allocates and frees `count` blocks in a span.
static inline void churn(const char *span, long count, size_t size) {
    spantrace_begin(span);
    for (long i = 0; i < count; i++)
        free(keep(malloc(size)));
    spantrace_end();
}

static inline pthread_t start_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0);
    return thread;
}

static inline void join_thread(pthread_t thread) {
    CHECK(pthread_join(thread, NULL) == 0);
}

static inline void expect_success(pid_t child) {
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline void print_peak_resident_kib(void) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", strtol(line + 6, NULL, 10));
    fclose(status);
}

// For a program with several scenarios: main runs the one that its first argument names.
#define SCENARIO(function)                                                                         \
    if (argc > 1 && strcmp(argv[1], #function) == 0)                                               \
    return function(), 0

#endif
