#include "analyze/model/patching/prologue.h"

#include <string.h>

#define TOO_SHORT "it is shorter than a jump"
#define UNMOVABLE "one of its first instructions cannot be moved"

enum { DISTANCE_BYTES = 4, CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, TWO_BYTES = 0x0f };
enum { SHORT_BRANCH = 0x70, BRANCH = 0x80, CONDITION_MASK = 0x0f };
enum { MODRM_OPERATION = 0x38, MODRM_JUMP = 0x20, MODRM_BASE = 0xc7, MODRM_NEAR_RIP = 0x05 };

struct mover {
    struct planned_patch *patch;
    size_t length;
    bool has_overflowed;
};

static uint8_t *put(struct mover *mover, const void *bytes, size_t size) {
    if (mover->length + size > sizeof mover->patch->moved) {
        mover->has_overflowed = true;
        mover->length = 0;
    }
    mover->length += size;
    return memcpy(mover->patch->moved + mover->length - size, bytes, size);
}

// For the instruction that was put last, whose distance lies `from_end` bytes before its end.
static void fix_up(struct mover *mover, size_t from_end, uint64_t target) {
    struct planned_patch *patch = mover->patch;
    mover->has_overflowed |= patch->fixup_count == MAX_FIXUPS;
    if (patch->fixup_count < MAX_FIXUPS)
        patch->fixups[patch->fixup_count++] = (struct patch_fixup){
            target, (uint8_t)(mover->length - from_end), (uint8_t)mover->length};
}

static void put_leading_to(struct mover *mover, const uint8_t *opcode, size_t size,
                           uint64_t target) {
    put(mover, opcode, size);
    put(mover, &(uint32_t){0}, DISTANCE_BYTES);
    fix_up(mover, DISTANCE_BYTES, target);
}

// A moved call pushes its old return address, which unwinders and the callee know.
static void put_push(struct mover *mover, uint64_t return_address) {
    static const uint8_t push_rax_twice_and_lea[] = {0x50, 0x50, 0x48, 0x8d, 0x05};
    static const uint8_t store_above_and_pop[] = {0x48, 0x89, 0x44, 0x24, 0x08, 0x58};
    put_leading_to(mover, push_rax_twice_and_lea, sizeof push_rax_twice_and_lea, return_address);
    put(mover, store_above_and_pop, sizeof store_above_and_pop);
}

static bool uses(const cs_x86 *x86, x86_reg base) {
    for (size_t i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == base)
            return true;
    return false;
}

// Returns the copy, or NULL.
static uint8_t *put_copy(struct mover *mover, const cs_insn *instruction) {
    const cs_x86 *x86 = &instruction->detail->x86;
    uint8_t *copy = put(mover, instruction->bytes, instruction->size);
    if (!uses(x86, X86_REG_RIP))
        return uses(x86, X86_REG_EIP) ? NULL : copy;
    size_t place = x86->encoding.modrm_offset + 1U;
    int32_t distance = 0;
    if (place + DISTANCE_BYTES > instruction->size ||
        (instruction->bytes[place - 1] & MODRM_BASE) != MODRM_NEAR_RIP)
        return NULL;
    memcpy(&distance, instruction->bytes + place, DISTANCE_BYTES);
    fix_up(mover, instruction->size - place,
           instruction->address + instruction->size + (uint64_t)(int64_t)distance);
    return copy;
}

static bool move_relative_branch(struct mover *mover, const cs_insn *instruction) {
    const cs_x86 *x86 = &instruction->detail->x86;
    uint64_t target = (uint64_t)x86->operands[0].imm;
    uint8_t opcode = x86->opcode[x86->opcode[0] == TWO_BYTES];
    if (opcode == CALL)
        put_push(mover, instruction->address + instruction->size);
    if (opcode == CALL || opcode == JUMP || opcode == SHORT_JUMP)
        put_leading_to(mover, &(uint8_t){JUMP}, 1, target);
    else if ((opcode & ~CONDITION_MASK) == (x86->opcode[0] == TWO_BYTES ? BRANCH : SHORT_BRANCH))
        put_leading_to(mover, (uint8_t[]){TWO_BYTES, BRANCH | (opcode & CONDITION_MASK)}, 2,
                       target);
    else
        return false;
    return true;
}

static bool is_in_group(const cs_insn *instruction, uint8_t group) {
    return memchr(instruction->detail->groups, group, instruction->detail->groups_count);
}

static bool move(struct mover *mover, const cs_insn *instruction) {
    const cs_x86 *x86 = &instruction->detail->x86;
    // A thread that waits in a system call must have unwind data, to be cancelled.
    if (is_in_group(instruction, CS_GRP_INT) || instruction->id == X86_INS_LCALL)
        return false;
    if (is_in_group(instruction, CS_GRP_BRANCH_RELATIVE) || instruction->id == X86_INS_XBEGIN)
        return move_relative_branch(mover, instruction);
    if (instruction->id != X86_INS_CALL)
        return put_copy(mover, instruction);
    put_push(mover, instruction->address + instruction->size);
    uint8_t *copy = uses(x86, X86_REG_RSP) ? NULL : put_copy(mover, instruction);
    if (copy)
        copy[x86->encoding.modrm_offset] =
            (copy[x86->encoding.modrm_offset] & ~MODRM_OPERATION) | MODRM_JUMP;
    return copy;
}

static bool goes_on(const cs_insn *instruction) {
    return instruction->id != X86_INS_RET && instruction->id != X86_INS_JMP &&
           instruction->id != X86_INS_UD2 && instruction->id != X86_INS_CALL;
}

// The jump may reach into the filling before the next function.
static bool is_filling(struct decoder *decoder, uint64_t address, uint64_t end) {
    while (address < end) {
        const cs_insn *instruction = decode_at(decoder, address);
        if (!instruction || (instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3))
            return false;
        address += instruction->size;
    }
    return true;
}

const char *move_prologue(struct decoder *decoder, struct planned_patch *patch, uint64_t end,
                          uint64_t next) {
    struct mover mover = {.patch = patch};
    uint64_t address = patch->address, jump_end = address + JUMP_BYTES;
    bool falls_through = true;
    while (address < jump_end && falls_through) {
        const cs_insn *instruction = decode_at(decoder, address);
        if (address >= end)
            return TOO_SHORT;
        if (!instruction)
            return "one of its first instructions is not understood";
        memcpy(patch->replaced + patch->replaced_bytes, instruction->bytes, instruction->size);
        patch->replaced_bytes += (uint8_t)instruction->size;
        address += instruction->size;
        if (instruction->id == X86_INS_CALL && address < jump_end)
            return "it makes a call that returns into its first five bytes";
        if (!move(&mover, instruction))
            return UNMOVABLE;
        falls_through = goes_on(instruction);
    }
    if (next < jump_end || !is_filling(decoder, address, jump_end))
        return next < end ? "another function starts in its first five bytes" : TOO_SHORT;
    if (falls_through)
        put_leading_to(&mover, &(uint8_t){JUMP}, 1, address);
    return mover.has_overflowed ? UNMOVABLE : NULL;
}
