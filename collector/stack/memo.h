// Recognizes a stack that was seen before, without unwinding it.
//
// A walk is a series of loads, and each load's place follows from the values before it. So if the
// stack pointer and the words at those places are the same again, the walk would end the same. The
// memo keeps each walk's loads as checks, which unlike steps do not wait for each other:
//
//   stack pointer --> [a] [b] [c] [d] [end]   stack 7
//                              '--> [x] [y] [end]   stack 9: the third word was x, not c
//
// Checks run in the walk's order, so none reads where the walk would not have.
// Does not allocate, lock or make a system call.
#ifndef COLLECTOR_STACK_MEMO_H
#define COLLECTOR_STACK_MEMO_H

#include "collector/system/compiler.h"

enum {
    MEMO_BUCKET_BITS = 13,
    MEMO_CELLS = 1 << 16, // of 16 bytes: a cell's number fits a uint16_t
    MEMO_PLACE_BITS = 16,
    MEMO_PLACE_MASK = (1 << MEMO_PLACE_BITS) - 1,
    MEMO_MAX_CHECKS = 8192,
    // A check that always fails, since the hook's return address is not 0.
    MEMO_END = 1,
};

// A check is the expected word, shifted over its place in words from the hook's frame.
typedef uint64_t memo_check;

struct memo_path {
    uintptr_t origin; // the hook's frame, or the address of the check that this path replaces
    uint32_t stack;
    uint16_t next;       // in its bucket
    memo_check checks[]; // then MEMO_END
};

struct memo {
    uint32_t used_cells;
    uint16_t buckets[1 << MEMO_BUCKET_BITS];
    _Alignas(64) uint64_t cells[MEMO_CELLS][2]; // cell 0 is not used
};

struct memo_miss {
    uintptr_t origin;
    uint32_t matched_checks;
};

// `checks` are those of the whole walk that followed the miss.
void memo_add(struct memo *memo, struct memo_miss miss, const memo_check *checks, uint32_t count,
              uint32_t stack);
void memo_forget(struct memo *memo);

// The top 16 bits of a word are not compared: no address on a stack or of code has them set.
ALWAYS_INLINE memo_check memo_check_of(const uintptr_t *hook_frame, size_t place) {
    return hook_frame[place] << MEMO_PLACE_BITS | place;
}

ALWAYS_INLINE bool memo_check_holds(const uintptr_t *hook_frame, memo_check check) {
    return (hook_frame[(uint16_t)check] << MEMO_PLACE_BITS ^ check) <= MEMO_PLACE_MASK;
}

ALWAYS_INLINE uint16_t *memo_bucket(struct memo *memo, uintptr_t origin, memo_check first) {
    return &memo->buckets[hash_to_bits(origin ^ first, MEMO_BUCKET_BITS)];
}

// False if the stack is new, and then `miss` says where it left the known ones.
ALWAYS_INLINE bool memo_find(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack,
                             struct memo_miss *miss) {
    *miss = (struct memo_miss){(uintptr_t)hook_frame, 0};
    memo_check first = memo_check_of(hook_frame, 1);
    for (uint16_t cell = *memo_bucket(memo, miss->origin, first); likely(cell);) {
        const struct memo_path *path = (const struct memo_path *)memo->cells[cell];
        if (unlikely(path->origin != miss->origin || path->checks[0] != first)) {
            cell = path->next;
            continue;
        }
        const memo_check *check = path->checks;
#pragma GCC unroll 4
        for (size_t i = 0; i < MEMO_MAX_CHECKS; i++)
            if (!memo_check_holds(hook_frame, *++check))
                break;
        if (*check == MEMO_END) {
            *stack = path->stack;
            return true;
        }
        miss->origin = (uintptr_t)check;
        miss->matched_checks += (uint32_t)(check - path->checks);
        first = memo_check_of(hook_frame, (uint16_t)*check);
        cell = *memo_bucket(memo, miss->origin, first);
    }
    return false;
}

#endif
