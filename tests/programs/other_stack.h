// Calls a function on another stack, as a hand-written coroutine library does: the unwind data does
// not know of the switch.
#ifndef TESTS_PROGRAMS_OTHER_STACK_H
#define TESTS_PROGRAMS_OTHER_STACK_H

#include "testing.h"

#include <sys/mman.h>

NOINLINE static void call_on_stack(char *top, void (*function)(void)) {
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     :
                     : "r"(top), "r"(function)
                     : "rbx", "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory",
                       "cc");
#else
    exit(STATUS_UNSUPPORTED);
#endif
}

static inline char *map_pages(size_t size_bytes) {
    char *pages =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

#endif
