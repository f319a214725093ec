#include "analyze/support/memory_guard.h"

#include "analyze/support/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdint.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

// A sanitizer has its own allocator and its own handler of faults.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)

void guard_stack(const void *top) {
    (void)top;
}

bool is_sanitized(void) {
    return true;
}

#else

bool is_sanitized(void) {
    return false;
}

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
} next;

// The first allocation comes before any second thread. False inside dlsym(), which before glibc
// 2.34 asks for memory that it can do without.
static bool find_next_allocator(void) {
    static volatile bool has_begun;
    if (!has_begun) {
        has_begun = true;
        next.malloc = dlsym(RTLD_NEXT, "malloc");
        next.calloc = dlsym(RTLD_NEXT, "calloc");
        next.realloc = dlsym(RTLD_NEXT, "realloc");
        next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    }
    return next.posix_memalign != NULL;
}

static void *or_exit(void *block, size_t size) {
    if (!block && size)
        exit_out_of_memory();
    return block;
}

void *malloc(size_t size) {
    return find_next_allocator() ? or_exit(next.malloc(size), size) : NULL;
}

void *calloc(size_t count, size_t size) {
    return find_next_allocator() ? or_exit(next.calloc(count, size), count ? size : 0) : NULL;
}

void *realloc(void *block, size_t size) {
    return find_next_allocator() ? or_exit(next.realloc(block, size), size) : NULL;
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!find_next_allocator())
        return ENOMEM;
    int status = next.posix_memalign(block, alignment, size);
    if (status == ENOMEM)
        exit_out_of_memory();
    return status;
}

// Far more than we use. Linux keeps other mappings further than this below the stack.
enum { STACK_REACH_BYTES = 64 << 20, HANDLER_STACK_BYTES = 64 << 10 };

static uintptr_t stack_top;

// A stack that may not grow gives SIGSEGV. Any other one is raised again, now without a handler.
static void handle_fault(int signal_number, siginfo_t *fault, void *context) {
    (void)context;
    if (fault->si_code == SEGV_MAPERR && stack_top - (uintptr_t)fault->si_addr < STACK_REACH_BYTES)
        exit_out_of_memory();
    raise(signal_number);
}

void guard_stack(const void *top) {
    static char handler_stack[HANDLER_STACK_BYTES];
    stack_top = (uintptr_t)top;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    struct sigaction action = {.sa_sigaction = handle_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
}

#endif
