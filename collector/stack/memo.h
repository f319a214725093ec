// Recognizes a stack that was seen before, without unwinding it.
//
// A walk is a series of loads, and each load's place follows from the values before it. So if the
// stack pointer and the words at those places are the same again, the walk would end the same. The
// memo keeps each walk's loads as checks, which unlike steps do not wait for each other:
//
//   stack pointer --> [a] [b] [c] [d] [end]   stack 7
//                              '--> [x] [y] [end]   stack 9: the third word was x, not c
//
// The last stack that took many turns is also kept in one piece, since loops repeat it.
//
// Checks run in the walk's order, so none reads where the walk would not have.
// Takes no lock. Makes system calls when it grows, and on a stack that is not the thread's own.
#ifndef COLLECTOR_STACK_MEMO_H
#define COLLECTOR_STACK_MEMO_H

#include "collector/system/host_memory.h"
#include "collector/system/pages.h"

enum {
    MEMO_BUCKET_BITS = 13,
    MEMO_CELL_BYTES = 16,
    MEMO_JOINED_BYTES = 1280,
    MEMO_COPY_BYTES = 64,                   // at once, so it may read and write that far too much
    MEMO_MAX_BYTES = MEMO_CELL_BYTES << 16, // a cell's number fits a uint16_t
    MEMO_RETURN_PLACE = 1, // of the hook's return address, which every walk loads first
};

#define MEMO_MISSED UINT32_MAX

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
    struct growing_pages cells; // cell 0 is not used
    uint32_t used_cells;
    uint32_t bucket_mask; // a small memo leaves the other buckets' pages untouched
    _Alignas(struct memo_path) char joined[sizeof(struct memo_path) + MEMO_JOINED_BYTES +
                                           MEMO_COPY_BYTES];
    uint16_t buckets[1 << MEMO_BUCKET_BITS];
};

struct memo_miss {
    uintptr_t origin;
    uint32_t matched_bytes; // of checks
};

// `checks` are those of the whole walk that followed the miss.
void memo_add(struct memo *memo, struct memo_miss miss, const struct memo_check *checks,
              uint32_t count, uint32_t stack);
// The same after a miss of memo_find, so that a repetition takes no turns. It reads up to
// MEMO_COPY_BYTES past the checks.
void memo_add_and_join(struct memo *memo, const uintptr_t *hook_frame, struct memo_miss miss,
                       const struct memo_check *checks, uint32_t count, uint32_t stack);
void memo_forget(struct memo *memo);
// As memo_find, for a stack whose surroundings may have been unmapped since the walk: asks the
// kernel about each further page. What is added after its misses, memo_find never sees.
bool memo_find_carefully(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack,
                         struct memo_miss *miss);

// A walk that went on to a goroutine's stack has two parts. The checks of the second are placed
// from the frame pointer that the first has loaded.
struct memo_split {
    uint32_t first_count; // of checks
    uint16_t rbp_place;
};

void memo_add_split(struct memo *memo, const uintptr_t *hook_frame, struct memo_split split,
                    const struct memo_check *checks, uint32_t count, uint32_t stack);
bool memo_find_split(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack);

ALWAYS_INLINE uint16_t *memo_bucket(struct memo *memo, uintptr_t origin, uintptr_t first) {
    return &memo->buckets[hash_to_bits(origin << 16 ^ first, MEMO_BUCKET_BITS) & memo->bucket_mask];
}

// Its origin is 0 if there is none.
ALWAYS_INLINE struct memo_path *memo_joined(struct memo *memo) {
    return (struct memo_path *)memo->joined;
}

ALWAYS_INLINE struct memo_path *memo_path_at(const struct memo *memo, uint32_t cell) {
    return (struct memo_path *)((char *)memo->cells.start + (size_t)cell * MEMO_CELL_BYTES);
}

// With `checked`, a word that cannot be read counts as 1, at which a walk is cut just the same.
ALWAYS_INLINE uintptr_t memo_load(const uintptr_t *word, struct checked_pages *checked) {
    return !checked || range_holds(&checked->readable, (uintptr_t)word) ||
                   host_is_readable(checked, word, sizeof *word)
               ? *word
               : 1;
}

ALWAYS_INLINE bool memo_next_holds(const struct memo_check **check, const uintptr_t *hook_frame,
                                   struct checked_pages *checked) {
    ++*check;
    return memo_load(hook_frame + (*check)->place, checked) == (*check)->expected;
}

// The first that fails, after the given one.
ALWAYS_INLINE const struct memo_check *memo_run_checks(const struct memo_check *check,
                                                       const uintptr_t *hook_frame,
                                                       struct checked_pages *checked) {
    // NOLINTBEGIN(misc-redundant-expression): unrolled
    while (memo_next_holds(&check, hook_frame, checked) &&
           memo_next_holds(&check, hook_frame, checked) &&
           memo_next_holds(&check, hook_frame, checked) &&
           memo_next_holds(&check, hook_frame, checked)) {
    }
    // NOLINTEND(misc-redundant-expression)
    __asm__("" : "+r"(check)); // or each round copies what the caller will read of the last
    return check;
}

ALWAYS_INLINE bool memo_is_end(const struct memo_check *check) {
    return check->place == MEMO_RETURN_PLACE && !check->expected;
}

// NULL if none begins with that word.
ALWAYS_INLINE const struct memo_path *memo_path_from(struct memo *memo, uintptr_t origin,
                                                     uintptr_t first) {
    for (uint16_t cell = *memo_bucket(memo, origin, first); likely(cell);) {
        const struct memo_path *path = memo_path_at(memo, cell);
        if (likely(path->origin == origin && path->checks[0].expected == first))
            return path;
        cell = path->next;
    }
    return NULL;
}

// Goes on from the check of the first path that has failed. MEMO_MISSED if the stack is new.
uint32_t memo_find_turns(struct memo *memo, const uintptr_t *hook_frame,
                         const struct memo_path *path, const struct memo_check *check,
                         struct memo_miss *miss);

// False if the stack is new, and then `miss` says where it left the known ones.
ALWAYS_INLINE bool memo_find(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack,
                             struct memo_miss *miss) {
    uintptr_t first = hook_frame[MEMO_RETURN_PLACE];
    const struct memo_path *path = memo_joined(memo);
    if (path->origin != (uintptr_t)hook_frame || path->checks[0].expected != first)
        path = memo_path_from(memo, (uintptr_t)hook_frame, first);
    if (unlikely(!path)) {
        *miss = (struct memo_miss){(uintptr_t)hook_frame, 0};
        return false;
    }
    const struct memo_check *check = memo_run_checks(path->checks, hook_frame, NULL);
    if (memo_is_end(check)) {
        *stack = path->stack;
        return true;
    }
    *stack = memo_find_turns(memo, hook_frame, path, check, miss);
    return *stack != MEMO_MISSED;
}

#endif
