#include "collector/stack/return_thunks.h"

#include "collector/system/kernel.h"
#include "collector/system/pages.h"

#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__

// The thunks are written at run time, but lie in the library, so that every unwinder finds their
// unwind entry. Its DWARF expressions work from rip, whose low bits are the place in a thunk.
//
// A thunk takes no stack, which unwinders dislike in opposite ways. libgcc tells frames apart by
// their bases, and aborts a throw if two are equal. libunwind ignores the rule for rsp, and takes
// the base for it. So a thunk unwinds as two frames. The first has the base rsp + 1. The second, at
// the thunk's last byte, sees by an odd rsp which kind is asking: its base is then the true rsp,
// and otherwise rsp + 2.
// clang-format off
#define THUNK_START "0x80, 0, 0x09, 0xf0, 0x1a" // rip & -16
#define IS_SECOND "0x80, 0, 0x3f, 0x1a, 0x3f, 0x29" // (rip & 15) == 15
// (rsp & -8) + (((rip & 15) == 10) << 3)
#define CALLERS_RSP "0x77, 0, 0x09, 0xf8, 0x1a, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x29, 0x33, 0x24, 0x22"
// What the thunk pushes: *(start + 10 + the 4 bytes at start + 6)
#define RETURN_ADDRESS THUNK_START ", 0x12, 0x23, 6, 0x94, 4, 0x22, 0x23, 10, 0x06"

__asm__(".pushsection .bss.thunks, \"aw\", @nobits\n"
        ".p2align 12\n"
        ".globl return_thunks\n"
        ".hidden return_thunks\n"
        "return_thunks:\n"
        ".cfi_startproc\n"
        // base = CALLERS_RSP + 1 + IS_SECOND * (1 - ((rsp & 1) << 1))
        ".cfi_escape 0x0f, 32, " CALLERS_RSP ", 0x23, 1, " IS_SECOND
            ", 0x31, 0x77, 0, 0x31, 0x1a, 0x31, 0x24, 0x1c, 0x1e, 0x22\n"
        // rsp = CALLERS_RSP
        ".cfi_escape 0x16, 7, 14, " CALLERS_RSP "\n"
        // rip = RETURN_ADDRESS * IS_SECOND + (THUNK_START + 15) * (IS_SECOND == 0)
        ".cfi_escape 0x16, 16, 38, " RETURN_ADDRESS ", " IS_SECOND ", 0x1e, " THUNK_START
            ", 0x23, 15, " IS_SECOND ", 0x30, 0x29, 0x1e, 0x22\n"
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
