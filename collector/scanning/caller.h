// The registers and the stack pointer that the program had when it called us. Whatever lies on the
// stack below that is left over from earlier calls, and would make lost blocks look held.
#ifndef COLLECTOR_SCANNING_CALLER_H
#define COLLECTOR_SCANNING_CALLER_H

#include "collector/stack/full_walk.h"
#include "scanner/scanner.h"

// Those that calls preserve, where this is written. That function must outlast find_caller.
#ifdef __x86_64__
#define SAVE_REGISTERS(saved)                                                                      \
    __asm__ volatile("mov %%rbx, 3*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"                 \
                     "mov %%r12, 12*8(%0); mov %%r13, 13*8(%0); mov %%r14, 14*8(%0);"              \
                     "mov %%r15, 15*8(%0); lea (%%rip), %%rax; mov %%rax, 16*8(%0)"                \
                     :                                                                             \
                     : "D"((saved)->values)                                                        \
                     : "rax", "memory")
#else
// They go onto the stack, which is then taken from here on.
#define SAVE_REGISTERS(saved)                                                                      \
    (__builtin_unwind_init(), (saved)->values[CFI_RSP] = (uintptr_t)(saved))
#endif

// Steps out of our frames, and out of `exit_function` if that is near. Call it aside.
struct scan_caller find_caller(const struct walk_registers *saved, const void *exit_function);

#endif
