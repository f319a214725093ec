#include "collector/system/aside.h"

#include "collector/system/kernel.h"
#include "scanner/facts.h"

struct pool aside_stacks;

__thread bool is_aside;

// Its unwind data leads back to the caller's stack, through the frame pointer.
HIDDEN void call_on_stack(void *context, void (*work)(void *), void *top);

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".type call_on_stack, %function\n"
        "call_on_stack:\n"
        ".cfi_startproc\n"
#ifdef __x86_64__
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
#else
        "stp x29, x30, [sp, -16]!\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov x29, sp\n"
        ".cfi_def_cfa_register x29\n"
        "mov sp, x2\n"
        "blr x1\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], 16\n"
        ".cfi_def_cfa sp, 0\n"
        ".cfi_restore x29\n"
        ".cfi_restore x30\n"
#endif
        "ret\n"
        ".cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection\n");

void run_aside(void (*work)(void *context), void *context) {
    if (is_aside) {
        work(context);
        return;
    }
    uint64_t mask = signals_block();
    struct pool_item *stack = pool_take(&aside_stacks, ASIDE_STACK_BYTES);
    is_aside = true;
    // There is none only if the process could not map one as it started.
    if (stack) {
        void **link = (void **)((char *)stack + ASIDE_STACK_BYTES - OWN_STACK_LINK_BYTES);
        *link = (void *)&link; // for a scan
        call_on_stack(context, work, link);
        pool_give_back(stack);
    } else {
        work(context);
    }
    is_aside = false;
    signals_restore(mask);
}
