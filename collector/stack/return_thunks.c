#include "collector/stack/return_thunks.h"

#include "collector/system/kernel.h"
#include "collector/system/pages.h"

#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__

#define QUOTE_(text) #text
#define QUOTE(macro) QUOTE_(macro)

// The thunks are written at run time, but lie in the library, so that every unwinder finds their
// unwind entry. It works from the instruction's address, whose low bits are its place in a thunk.
// The frame's base is a word above the caller's stack pointer, because libgcc tells frames apart by
// their bases, and the function's own is at that pointer.
// clang-format off
__asm__(".pushsection .bss.thunks, \"aw\", @nobits\n"
        ".p2align 12\n"
        ".globl return_thunks\n"
        ".hidden return_thunks\n"
        "return_thunks:\n"
        ".cfi_startproc\n"
        // base = rsp + 8 + ((rip & 15) >= 10) * 8
        ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22\n"
        // rsp = base - 8
        ".cfi_escape 0x14, 7, 1\n"
        // With t = rip & -16, the return address is at t + 10 + the 4 bytes at t + 6.
        ".cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x12, 0x23, 6, 0x94, 4, 0x22, 0x23, 10\n"
        ".skip " QUOTE(THUNK_BYTES) " << " QUOTE(THUNK_BITS) "\n"
        ".cfi_endproc\n"
        ".skip 8 << " QUOTE(THUNK_BITS) "\n"
        ".size return_thunks, . - return_thunks\n"
        ".popsection\n");
// clang-format on

struct __attribute__((packed)) thunk {
    uint8_t call[4];
    uint8_t push[2];
    int32_t entry_distance;
    uint8_t jump;
    int32_t jump_distance;
    uint8_t trap;
};

_Static_assert(sizeof(struct thunk) == THUNK_BYTES, "the unwind entry counts on it");

long return_thunks_start(void (*on_return)(void)) {
    for (size_t i = 0; i < THUNK_COUNT; i++) {
        uintptr_t start = (uintptr_t)return_thunks.code[i];
        struct thunk thunk = {{0xff, 0x54, 0x24, 0xf0}, {0xff, 0x35}, .jump = 0xe9, .trap = 0xcc};
        thunk.entry_distance = (int32_t)((uintptr_t)&return_thunks.return_addresses[i] - start -
                                         offsetof(struct thunk, jump));
        thunk.jump_distance =
            (int32_t)((uintptr_t)on_return - start - offsetof(struct thunk, trap));
        memcpy(return_thunks.code[i], &thunk, sizeof thunk);
    }
    pages_note_touched(sizeof return_thunks.code);
    return KERNEL(mprotect, return_thunks.code, sizeof return_thunks.code, PROT_READ | PROT_EXEC);
}

#endif
