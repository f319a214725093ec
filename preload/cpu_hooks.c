#include "preload/cpu_hooks.h"

#include "collector/cpu_signal.h"
#include "collector/cpu_threads.h"
#include "collector/lifecycle.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"

#include <threads.h>

#ifdef __x86_64__

#define STARTER_COUNT 256
#define STARTER_BYTES 16

// Each thread function has a starter of its own, so that the thread's argument stays where a scan
// finds it. A starter ends in a jump, and so is in no stack.
static _Atomic(void *) thread_functions[STARTER_COUNT];
extern HIDDEN const char thread_starters[STARTER_COUNT][STARTER_BYTES];

HIDDEN void *start_sampled_thread(unsigned starter);

__attribute__((used)) void *start_sampled_thread(unsigned starter) {
    cpu_thread_start();
    return thread_functions[starter];
}

// clang-format off
__asm__(".pushsection .text\n"
        ".balign " QUOTE(STARTER_BYTES) "\n"
        ".globl thread_starters\n"
        ".hidden thread_starters\n"
        ".type thread_starters, %function\n"
        "thread_starters:\n"
        ".cfi_startproc\n"
        ".set .Lstarter, 0\n"
        ".rept " QUOTE(STARTER_COUNT) "\n"
        "endbr64\n"
        "mov $.Lstarter, %esi\n"
        "jmp 1f\n"
        ".balign " QUOTE(STARTER_BYTES) "\n"
        ".set .Lstarter, .Lstarter + 1\n"
        ".endr\n"
        "1: push %rdi\n"
        ".cfi_adjust_cfa_offset 8\n"
        "mov %esi, %edi\n"
        "call start_sampled_thread\n"
        "pop %rdi\n"
        ".cfi_adjust_cfa_offset -8\n"
        "jmp *%rax\n"
        ".cfi_endproc\n"
        ".size thread_starters, . - thread_starters\n"
        ".popsection\n");
// clang-format on

void *with_cpu_samples(void *work) {
    for (size_t i = 0; process.settings.cpu_hz && work && i < STARTER_COUNT; i++) {
        void *known = NULL;
        if (atomic_compare_exchange_strong(&thread_functions[i], &known, work) || known == work)
            return (void *)thread_starters[i];
    }
    return work; // such a thread is sampled from its first event on
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t work, void *argument) {
    library_start();
    lifecycle_notice_fork();
    return NEXT(thrd_create)(thread, with_cpu_samples(work), argument);
}

EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old_stack) {
    if (!process.settings.cpu_hz)
        return NEXT(sigaltstack)(stack, old_stack);
    return cpu_thread_set_host_stack(stack, old_stack, NEXT(sigaltstack));
}

EXPORT int sigaction(int number, const struct sigaction *restrict action,
                     struct sigaction *restrict old_action) {
    if (!process.settings.cpu_hz)
        return NEXT(sigaction)(number, action, old_action);
    int result = NEXT(sigaction)(number, action, old_action);
    if (result == 0 && sample_signal_note_action(number) && old_action)
        old_action->sa_mask.__val[0] &= ~SAMPLE_SIGNAL_BIT;
    return result;
}

#else

void *with_cpu_samples(void *work) {
    return work;
}

#endif
