#include "preload/patching/entries.h"

#include "collector/patched_calls.h"
#include "collector/system/vector_registers.h"
#include "preload/allocators/inner.h"
#include "preload/patching/backtrace.h"

#ifdef __x86_64__

// clang-format off
#define FUNCTION(name) \
    ".p2align 4\n.globl " name "\n.hidden " name "\n.type " name ", %function\n" name ":\n" \
    ".cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
// In the order of struct patched_call.
#define SAVE ".irp r, r11,r10,rax,r9,r8,rcx,rdx,rsi,rdi\npush %\\r\n.cfi_adjust_cfa_offset 8\n.endr\n"
#define RESTORE ".irp r, rdi,rsi,rdx,rcx,r8,r9,rax,r10,r11\npop %\\r\n.cfi_adjust_cfa_offset -8\n.endr\n"

// What lies just below the stack pointer is safe from signal handlers.
__asm__(".pushsection .text\n"
        FUNCTION("patched_call_entry")
        ".cfi_def_cfa_offset 16\n"
        "push %rbp\n" // only its place is needed, for the thunk's address
        ".cfi_adjust_cfa_offset 8\n"
        SAVE
        "mov %rsp, %rdi\n"
        "call patched_call_begin\n"
        "mov %rax, 72(%rsp)\n"
        "test %rax, %rax\n"
        RESTORE
        "jz 1f\n"
        ".cfi_remember_state\n"
        "add $24, %rsp\n" // the thunk's call takes the place of the caller's
        ".cfi_def_cfa_offset 0\n"
        "jmp *-24(%rsp)\n"
        ".cfi_restore_state\n"
        "1: add $16, %rsp\n"
        ".cfi_def_cfa_offset 8\n"
        "jmp *-8(%rsp)\n"
        END("patched_call_entry")

        FUNCTION("patched_call_return")
        SAVE
        "lea 72(%rsp), %rdi\n"
        "call patched_call_end\n"
        RESTORE
        "ret\n"
        END("patched_call_return")

        FUNCTION("wrapped_call_entry")
        ".cfi_def_cfa_offset 16\n"
        "push %rbp\n"
        ".cfi_adjust_cfa_offset 8\n"
        SAVE
        "lea make_wrapped_call(%rip), %rdi\n"
        "mov %rsp, %rsi\n"
        "call run_keeping_xmm\n"
        RESTORE
        "add $16, %rsp\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        END("wrapped_call_entry")
        ".popsection\n");
// clang-format on

_Static_assert(offsetof(struct patched_call, rbp) == 72, "the code above counts on it");

HIDDEN void make_wrapped_call(void *context);

__attribute__((used)) void make_wrapped_call(void *context) {
    struct patched_call *call = context;
    const struct patched_function *function = call->function;
    // With rbp below the return address, it is a frame from which a walk can start.
    uintptr_t *hook_frame = &call->return_address - 1;
    *hook_frame = call->rbp;
    if (function->use.role == ROLE_BACKTRACE)
        call->result = (uintptr_t)backtrace_without_ours(
            function->original, (void **)call->arguments[0], (int)call->arguments[1]);
    else
        inner_allocator_call(function, call->arguments, &call->result, hook_frame);
}

#endif
