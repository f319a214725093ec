// What a walk must know of the processor. "rsp" and "rbp" are the stack pointer and the frame
// pointer, also on AArch64.
#ifndef COLLECTOR_STACK_MACHINE_H
#define COLLECTOR_STACK_MACHINE_H

#include "collector/system/compiler.h"

// HOOK_FRAME is the frame of the function that it is written in, which must not end in a tail call:
// its caller's rbp, and then its return address. The registers have DWARF's numbers.
#ifdef __x86_64__

enum { CFI_RBP = 6, CFI_RSP = 7, CFI_RETURN_ADDRESS = 16, CFI_REGISTER_COUNT };
enum { CFI_RETURN_COLUMN = CFI_RETURN_ADDRESS, INSTRUCTION_ALIGNMENT = 1 };

#define HOOK_FRAME ((const uintptr_t *)__builtin_frame_address(0))

ALWAYS_INLINE const uintptr_t *hook_callers_rsp(const uintptr_t *hook_frame) {
    return hook_frame + 2;
}

ALWAYS_INLINE uintptr_t without_signature(uintptr_t return_address) {
    return return_address;
}

#else

// The tables tell of the link register. An interrupted function has that and its own address.
enum { CFI_RBP = 29, CFI_RETURN_COLUMN, CFI_RSP, CFI_RETURN_ADDRESS, CFI_REGISTER_COUNT };
enum { INSTRUCTION_ALIGNMENT = 4 };

// The first two can lie anywhere in a frame, so a third word has the caller's rsp.
#define HOOK_FRAME                                                                                 \
    ((const uintptr_t[]){*(const uintptr_t *)__builtin_frame_address(0), HOOK_CALLER,              \
                         (uintptr_t)__builtin_dwarf_cfa()})

ALWAYS_INLINE const uintptr_t *hook_callers_rsp(const uintptr_t *hook_frame) {
    return (const uintptr_t *)hook_frame[2];
}

// Pointer authentication signs a saved return address in its top bits. Without that feature, the
// instruction does nothing.
ALWAYS_INLINE uintptr_t without_signature(uintptr_t return_address) {
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); // xpaclri
    return link;
}

#endif

#define HOOK_CALLER ((uintptr_t)__builtin_return_address(0))

#endif
