#include "collector/stack/memo.h"

#include "collector/system/spare_memory.h"

#include <string.h>

enum { FIRST_BYTES = 32 << 10, BYTES_PER_BUCKET = 32 };
// Added to the hook's frame, these keep the kinds of path apart.
enum { CAREFUL_ORIGIN = 1, SPLIT_ORIGIN = 2 };

enum { FAR_TURNS = 3, MOST_JOINED_TURNS = 16 };

void memo_forget(struct memo *memo) {
    if (memo->used_cells)
        memset(memo->buckets, 0, (memo->bucket_mask + 1) * sizeof *memo->buckets);
    memo->used_cells = 0;
    memo_joined(memo)->origin = 0;
}

// Cells point at each other, so they cannot move. The stacks that matter come back at once.
static void start_again(struct memo *memo) {
    size_t size_bytes = memo->cells.size_bytes;
    memo_forget(memo);
    if (!size_bytes)
        pages_reserve(&memo->cells, FIRST_BYTES);
    else if (size_bytes < MEMO_MAX_BYTES && spare_memory_take(size_bytes))
        pages_reserve(&memo->cells, 2 * size_bytes);
    if (memo->cells.start)
        memo->bucket_mask =
            (memo->cells.size_bytes / BYTES_PER_BUCKET - 1) % (1 << MEMO_BUCKET_BITS);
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
    if (cell + cell_count + MEMO_COPY_BYTES / MEMO_CELL_BYTES >
        memo->cells.size_bytes / MEMO_CELL_BYTES)
        return start_again(memo);
    memo->used_cells += cell_count;
    struct memo_path *path = memo_path_at(memo, cell);
    uint16_t *bucket = memo_bucket(memo, miss.origin, checks[0].expected);
    *path = (struct memo_path){.origin = miss.origin, .stack = stack, .next = *bucket};
    memcpy(path->checks, checks, count * sizeof *checks);
    path->checks[count] = (struct memo_check){0, MEMO_RETURN_PLACE};
    *bucket = (uint16_t)cell;
}

// Notes the turn at the check that has failed, and finds the path that it leads to.
ALWAYS_INLINE const struct memo_path *turn(struct memo *memo, const struct memo_path *path,
                                           const struct memo_check *check, uintptr_t word,
                                           struct memo_miss *miss) {
    miss->origin = (uintptr_t)check;
    miss->matched_bytes += (uint32_t)((const char *)check - (const char *)path->checks);
    return memo_path_from(memo, (uintptr_t)check, word);
}

static bool memo_search(struct memo *memo, uintptr_t origin, const uintptr_t *hook_frame,
                        struct checked_pages *checked, uint32_t *stack, struct memo_miss *miss) {
    *miss = (struct memo_miss){origin, 0};
    const struct memo_path *path = memo_path_from(memo, origin, hook_frame[MEMO_RETURN_PLACE]);
    while (path) {
        const struct memo_check *check = memo_run_checks(path->checks, hook_frame, checked);
        if (memo_is_end(check)) {
            *stack = path->stack;
            return true;
        }
        path = turn(memo, path, check, memo_load(hook_frame + check->place, checked), miss);
    }
    return false;
}

// The checks of a path that have held.
struct piece {
    const struct memo_check *first, *end;
};

static void join(struct memo *memo, const uintptr_t *hook_frame, const struct piece *pieces,
                 uint32_t count, uint32_t stack) {
    struct memo_path *joined = memo_joined(memo);
    char *out = (char *)joined->checks, *room_end = out + MEMO_JOINED_BYTES;
    joined->origin = 0;
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        size_t size_bytes = (size_t)((const char *)piece->end - (const char *)piece->first), at = 0;
        if (size_bytes > (size_t)(room_end - out))
            return;
        do
            memcpy(out + at, (const char *)piece->first + at, MEMO_COPY_BYTES);
        while ((at += MEMO_COPY_BYTES) < size_bytes);
        out += size_bytes;
    }
    *(struct memo_check *)out = (struct memo_check){0, MEMO_RETURN_PLACE};
    joined->origin = (uintptr_t)hook_frame;
    joined->stack = stack;
}

void memo_add_and_join(struct memo *memo, const uintptr_t *hook_frame, struct memo_miss miss,
                       const struct memo_check *checks, uint32_t count, uint32_t stack) {
    uint32_t used_cells = memo->used_cells;
    memo_add(memo, miss, checks, count, stack);
    if (memo->used_cells > used_cells)
        join(memo, hook_frame, &(struct piece){checks, checks + count}, 1, stack);
}

uint32_t memo_find_turns(struct memo *memo, const uintptr_t *hook_frame,
                         const struct memo_path *path, const struct memo_check *check,
                         struct memo_miss *miss) {
    struct memo_miss reached = {(uintptr_t)hook_frame, 0};
    if (path == memo_joined(memo)) {
        path = memo_path_from(memo, reached.origin, hook_frame[MEMO_RETURN_PLACE]);
        check = memo_run_checks(path->checks, hook_frame, NULL);
    }
    struct piece pieces[MOST_JOINED_TURNS];
    uint32_t count = 0;
    for (;; check = memo_run_checks(path->checks, hook_frame, NULL)) {
        pieces[count++ % MOST_JOINED_TURNS] = (struct piece){path->checks, check};
        if (memo_is_end(check))
            break;
        if (!(path = turn(memo, path, check, hook_frame[check->place], &reached))) {
            *miss = reached;
            return MEMO_MISSED;
        }
    }
    if (count > FAR_TURNS && count <= MOST_JOINED_TURNS)
        join(memo, hook_frame, pieces, count, path->stack);
    return path->stack;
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
