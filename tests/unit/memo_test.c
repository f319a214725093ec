#include "collector/stack/memo.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { WORDS = 64, BITS = 12 };

// A made-up stack for `number`: a frame for each bit, whose size depends on that bit. The words
// between the return addresses are noise. Returns the number of checks.
static uint32_t lay_out(uint32_t number, uint64_t noise, uintptr_t *frame,
                        struct memo_check *checks) {
    for (size_t i = 0; i < WORDS; i++)
        frame[i] = hash_pair(noise, i);
    size_t place = 1;
    for (uint32_t level = 0; level < BITS; level++) {
        uint32_t bit = number >> level & 1;
        frame[place] = 0x400000 + bit;
        checks[level] = (struct memo_check){frame[place], (uint16_t)place};
        place += 2 + 2 * bit;
    }
    return BITS;
}

TEST(a_stack_is_found_exactly_when_it_was_added) {
    struct memo *memo = calloc(1, sizeof *memo);
    CU_ASSERT_FATAL(memo && pages_reserve(&memo->cells, MEMO_MAX_BYTES));
    memo->bucket_mask = 0xff;
    bool added[1 << BITS] = {0};
    uintptr_t frame[WORDS];
    struct memo_check checks[BITS + MEMO_COPY_BYTES / sizeof(struct memo_check) + 1];
    for (uint64_t round = 0; round < 60000; round++) {
        uint32_t number = hash_pair(round / 3, 1) % (1 << BITS); // added, joined, and found again
        uint32_t count = lay_out(number, round, frame, checks);
        uint32_t stack = UINT32_MAX;
        struct memo_miss miss;
        bool found = memo_find(memo, frame, &stack, &miss);
        CU_ASSERT(found == added[number] && (!found || stack == number));
        if (!found && round % 2)
            memo_add_and_join(memo, frame, miss, checks, count, number);
        else if (!found)
            memo_add(memo, miss, checks, count, number);
        added[number] = true;
    }
    pages_release(&memo->cells);
    free(memo);
}
