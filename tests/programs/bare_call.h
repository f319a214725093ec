// A system call that no hook can see.
#ifndef TESTS_PROGRAMS_BARE_CALL_H
#define TESTS_PROGRAMS_BARE_CALL_H

#include <stdlib.h>
#include <sys/syscall.h>

static inline long bare_call(long number, long first, long second, long third) {
#ifdef __x86_64__
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
#else
    exit(77); // STATUS_UNSUPPORTED
#endif
}

#endif
