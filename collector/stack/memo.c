#include "collector/stack/memo.h"

#include <string.h>

void memo_forget(struct memo *memo) {
    if (memo->used_cells)
        memset(memo->buckets, 0, sizeof memo->buckets);
    memo->used_cells = 0;
}

void memo_add(struct memo *memo, struct memo_miss miss, const struct memo_check *checks,
              uint32_t count, uint32_t stack) {
    uint32_t matched = miss.matched_bytes / sizeof *checks;
    if (matched >= count)
        return;
    checks += matched;
    count -= matched;
    size_t size_bytes = sizeof(struct memo_path) + (count + 1) * sizeof *checks;
    uint32_t cell_count = (uint32_t)((size_bytes - 1) / sizeof memo->cells[0] + 1);
    uint32_t cell = memo->used_cells + 1;
    if (cell + cell_count > MEMO_CELLS) {
        // The stacks that matter come back at once.
        memo_forget(memo);
        return;
    }
    memo->used_cells += cell_count;
    struct memo_path *path = (struct memo_path *)memo->cells[cell];
    uint16_t *bucket = memo_bucket(memo, miss.origin, checks[0].expected);
    *path = (struct memo_path){.origin = miss.origin, .stack = stack, .next = *bucket};
    memcpy(path->checks, checks, count * sizeof *checks);
    path->checks[count] = (struct memo_check){0, MEMO_RETURN_PLACE};
    *bucket = (uint16_t)cell;
}
