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
    MEMO_MAX_CHECKS = 8192,
    MEMO_RETURN_PLACE = 1, // of the hook's return address, which every walk loads first
};

struct __attribute__((packed)) memo_check {
    uintptr_t expected;
    uint16_t place; // in words from the hook's frame
};

struct memo_path {
    uintptr_t origin; // the hook's frame, or the address of the check that this path replaces
    uint32_t stack;
    uint16_t next; // in its bucket
    // The last one expects a return address of 0, so it fails and ends the loop.
    struct memo_check checks[];
};

struct memo {
    uint32_t used_cells;
    uint16_t buckets[1 << MEMO_BUCKET_BITS];
    _Alignas(64) uint64_t cells[MEMO_CELLS][2]; // cell 0 is not used
};

struct memo_miss {
    uintptr_t origin;
    uint32_t matched_bytes; // of checks
};

// `checks` are those of the whole walk that followed the miss.
void memo_add(struct memo *memo, struct memo_miss miss, const struct memo_check *checks,
              uint32_t count, uint32_t stack);
void memo_forget(struct memo *memo);

ALWAYS_INLINE uint16_t *memo_bucket(struct memo *memo, uintptr_t origin, uintptr_t first) {
    return &memo->buckets[hash_to_bits(origin << 16 ^ first, MEMO_BUCKET_BITS)];
}

ALWAYS_INLINE bool memo_next_holds(const struct memo_check **check, const uintptr_t *hook_frame) {
    ++*check;
    return hook_frame[(*check)->place] == (*check)->expected;
}

// False if the stack is new, and then `miss` says where it left the known ones.
ALWAYS_INLINE bool memo_find(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack,
                             struct memo_miss *miss) {
    *miss = (struct memo_miss){(uintptr_t)hook_frame, 0};
    uintptr_t first = hook_frame[MEMO_RETURN_PLACE];
    for (uint16_t cell = *memo_bucket(memo, miss->origin, first); likely(cell);) {
        const struct memo_path *path = (const struct memo_path *)memo->cells[cell];
        if (unlikely(path->origin != miss->origin || path->checks[0].expected != first)) {
            cell = path->next;
            continue;
        }
        const struct memo_check *check = path->checks;
        // NOLINTNEXTLINE(misc-redundant-expression): unrolled
        while (memo_next_holds(&check, hook_frame) && memo_next_holds(&check, hook_frame) &&
               memo_next_holds(&check, hook_frame) && memo_next_holds(&check, hook_frame)) {
        }
        if (check->place == MEMO_RETURN_PLACE && !check->expected) {
            *stack = path->stack;
            return true;
        }
        miss->origin = (uintptr_t)check;
        miss->matched_bytes += (uint32_t)((const char *)check - (const char *)path->checks);
        first = hook_frame[check->place];
        cell = *memo_bucket(memo, miss->origin, first);
    }
    return false;
}

#endif
