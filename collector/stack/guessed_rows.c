#include "collector/stack/guessed_rows.h"

#include "collector/system/host_memory.h"

#include <signal.h>
#include <string.h>

enum { SEARCHED_BYTES = 64, WORD_BYTES = 8 };

// The saved frame pointer is so far below the frame's base, and the return address follows it.
static void set_framed_row(struct cfi_row *row, int32_t distance_bytes) {
    cfi_clear_row(row);
    row->rules.cfa = (struct cfi_rule){CFI_IS_REGISTER_OFFSET, CFI_RBP, distance_bytes};
    row->rules.registers[CFI_RBP] = (struct cfi_rule){CFI_AT_CFA_OFFSET, 0, -distance_bytes};
    row->rules.registers[CFI_RETURN_ADDRESS] =
        (struct cfi_rule){CFI_AT_CFA_OFFSET, 0, WORD_BYTES - distance_bytes};
}

#ifdef __x86_64__

bool guess_row(uintptr_t address, struct cfi_row *row) {
    static const uint8_t push_rbp = 0x55, copy_rsp_to_rbp[] = {0x48, 0x89, 0xe5};
    enum { MAX_GAP_BYTES = 16 };
    const uint8_t *code = (const uint8_t *)address - SEARCHED_BYTES;
    if (!module_part_is_readable(code - MAX_GAP_BYTES, MAX_GAP_BYTES + SEARCHED_BYTES))
        return false;
    const uint8_t *copy = code + SEARCHED_BYTES - sizeof copy_rsp_to_rbp;
    while (copy >= code && memcmp(copy, copy_rsp_to_rbp, sizeof copy_rsp_to_rbp) != 0)
        copy--;
    if (copy < code || !memchr(copy - MAX_GAP_BYTES, push_rbp, MAX_GAP_BYTES))
        return false;
    set_framed_row(row, 2 * WORD_BYTES);
    return true;
}

bool guess_signal_row(uintptr_t address, struct cfi_row *row) {
    (void)address, (void)row;
    return false;
}

#else

// stp x29, x30, [sp, -N]!, which has N / -8 in 7 bits.
#define PUSH_FRAME 0xa9807bfdU
#define PUSH_FRAME_MASK 0xffc07fffU
#define PUSH_FRAME_SHIFT 15
#define COPY_SP_TO_X29 0x910003fdU
#define CHOOSE_SIGRETURN 0xd2801168U // mov x8, 139
#define SYSTEM_CALL 0xd4000001U

bool guess_row(uintptr_t address, struct cfi_row *row) {
    const uint32_t *end = (const uint32_t *)(address + 1), *code = end - SEARCHED_BYTES / 4;
    if ((uintptr_t)end % 4 || !module_part_is_readable(code, SEARCHED_BYTES))
        return false;
    for (const uint32_t *at = end - 2; at >= code; at--) {
        if ((*at & PUSH_FRAME_MASK) == PUSH_FRAME && at[1] == COPY_SP_TO_X29) {
            set_framed_row(row, (int32_t)(128 - (*at >> PUSH_FRAME_SHIFT & 127)) * WORD_BYTES);
            return true;
        }
    }
    return false;
}

bool guess_signal_row(uintptr_t address, struct cfi_row *row) {
    enum { REGISTERS = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) };
    uint32_t code[2];
    if (!host_copy(code, address + 1, sizeof code) || code[0] != CHOOSE_SIGRETURN ||
        code[1] != SYSTEM_CALL)
        return false;
    cfi_clear_row(row);
    row->is_signal_frame = true;
    row->rules.cfa = (struct cfi_rule){CFI_IS_REGISTER_OFFSET, CFI_RSP, REGISTERS};
    for (int number = 0; number < CFI_REGISTER_COUNT; number++) // sp and pc follow x30
        row->rules.registers[number] = (struct cfi_rule){CFI_AT_CFA_OFFSET, 0, number * WORD_BYTES};
    return true;
}

#endif
