#include "collector/system/vector_registers.h"

#include "collector/system/aside.h"

#ifdef __x86_64__

#include <cpuid.h>

#define EACH_XMM ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl run_keeping_xmm\n"
        ".hidden run_keeping_xmm\n"
        ".type run_keeping_xmm, %function\n"
        "run_keeping_xmm:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "sub $256, %rsp\n"
        "and $-16, %rsp\n" EACH_XMM "movaps %xmm\\n, 16*\\n(%rsp)\n"
        ".endr\n"
        "xchg %rdi, %rsi\n"
        "call *%rsi\n" EACH_XMM "movaps 16*\\n(%rsp), %xmm\\n\n"
        ".endr\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size run_keeping_xmm, . - run_keeping_xmm\n"
        ".popsection\n");

// The parts of XSAVE's state for SSE, AVX and AVX-512, and their standard layout.
enum { VECTOR_PARTS = 0xe6, STATE_BYTES = 2688, HEADER_OFFSET = 512, HEADER_BYTES = 64 };

struct work {
    void (*run)(void *context);
    void *context;
};

// Asking is slow in a virtual machine.
static bool has_xsave(void) {
    static _Atomic int answer = -1;
    unsigned features = 0, other = 0;
    if (answer < 0)
        answer = __get_cpuid(1, &other, &other, &features, &other) && features & bit_OSXSAVE;
    return answer;
}

// The way here uses no AVX, so it has left the upper bits alone.
static void keep_upper_bits(void *context) {
    const struct work *work = context;
    _Alignas(64) volatile uint64_t state[STATE_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < HEADER_BYTES / sizeof *state; i++)
        state[HEADER_OFFSET / sizeof *state + i] = 0;
    if (has_xsave())
        __asm__ volatile("xsave (%0)" : : "r"(state), "a"(VECTOR_PARTS), "d"(0) : "memory");
    work->run(work->context);
    if (has_xsave())
        __asm__ volatile("xrstor (%0)" : : "r"(state), "a"(VECTOR_PARTS), "d"(0) : "memory");
}

static void go_aside(void *work) {
    run_aside(keep_upper_bits, work);
}

void run_keeping_vectors(void (*work)(void *context), void *context) {
    run_keeping_xmm(go_aside, &(struct work){work, context});
}

#endif
