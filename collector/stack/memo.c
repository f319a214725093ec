#include "collector/stack/memo.h"

#include <string.h>

enum { FIRST_BYTES = 32 << 10, GROWTH = 4 };
// Added to the hook's frame, these keep the kinds of path apart.
enum { CAREFUL_ORIGIN = 1, SPLIT_ORIGIN = 2 };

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
    uint32_t cell_count = (uint32_t)((size_bytes - 1) / MEMO_CELL_BYTES + 1);
    uint32_t cell = memo->used_cells + 1;
    if (cell + cell_count > memo->cells.size_bytes / MEMO_CELL_BYTES) {
        // Cells point at each other, so they cannot move. The stacks that matter come back at once.
        size_t grown_bytes = memo->cells.start ? GROWTH * memo->cells.size_bytes : FIRST_BYTES;
        memo_forget(memo);
        pages_reserve(&memo->cells, grown_bytes < MEMO_MAX_BYTES ? grown_bytes : MEMO_MAX_BYTES);
        return;
    }
    memo->used_cells += cell_count;
    struct memo_path *path = memo_path_at(memo, cell);
    uint16_t *bucket = memo_bucket(memo, miss.origin, checks[0].expected);
    *path = (struct memo_path){.origin = miss.origin, .stack = stack, .next = *bucket};
    memcpy(path->checks, checks, count * sizeof *checks);
    path->checks[count] = (struct memo_check){0, MEMO_RETURN_PLACE};
    *bucket = (uint16_t)cell;
}

bool memo_find_carefully(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack,
                         struct memo_miss *miss) {
    struct checked_pages checked = {{page_start((uintptr_t)hook_frame), SMALLEST_PAGE_BYTES}};
    return memo_search(memo, (uintptr_t)hook_frame + CAREFUL_ORIGIN, hook_frame, &checked, stack,
                       miss);
}

// In place of a stack, the first part has a link: its cell, and the place of the frame pointer.
static bool find_link(struct memo *memo, const uintptr_t *hook_frame, uint32_t *link,
                      struct memo_miss *miss) {
    return memo_search(memo, (uintptr_t)hook_frame + SPLIT_ORIGIN, hook_frame, NULL, link, miss);
}

// Go never unmaps its stacks, so what was read once can be read again.
static bool follow_link(struct memo *memo, const uintptr_t *hook_frame, uint32_t link,
                        uint32_t *stack, struct memo_miss *miss) {
    const uintptr_t *go_frame = (const uintptr_t *)hook_frame[(uint16_t)link];
    return memo_search(memo, ~(uintptr_t)link, go_frame, NULL, stack, miss);
}

void memo_add_split(struct memo *memo, const uintptr_t *hook_frame, struct memo_split split,
                    const struct memo_check *checks, uint32_t count, uint32_t stack) {
    uint32_t link = 0, known = 0;
    struct memo_miss miss;
    if (!find_link(memo, hook_frame, &link, &miss))
        memo_add(memo, miss, checks, split.first_count,
                 (memo->used_cells + 1) << 16 | split.rbp_place);
    // Adding may have emptied the memo.
    if (find_link(memo, hook_frame, &link, &miss) &&
        !follow_link(memo, hook_frame, link, &known, &miss))
        memo_add(memo, miss, checks + split.first_count, count - split.first_count, stack);
}

bool memo_find_split(struct memo *memo, const uintptr_t *hook_frame, uint32_t *stack) {
    uint32_t link = 0;
    struct memo_miss miss;
    return find_link(memo, hook_frame, &link, &miss) &&
           follow_link(memo, hook_frame, link, stack, &miss);
}
