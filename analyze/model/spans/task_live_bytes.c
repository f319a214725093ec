#include "analyze/model/spans/task_live_bytes.h"

struct surviving_block {
    uint64_t time_ns;
    uint64_t instance;
    uint64_t bytes;
};

void task_live_bytes_note(struct task_live_bytes *live, const struct block *block) {
    ARRAY_PUSH(&live->blocks,
               (struct surviving_block){block->time_ns, block->instance, block->bytes});
}

static int compare_blocks(const void *left, const void *right) {
    const struct surviving_block *a = left, *b = right;
    return compare_numbers(a->time_ns, b->time_ns) ?: compare_numbers(a->instance, b->instance);
}

// One instance's blocks of one nanosecond become one. An address would not tell them apart either,
// since a mapping can survive in part.
void task_live_bytes_sort(struct task_live_bytes *live) {
    struct surviving_block *blocks = live->blocks.items;
    ARRAY_SORT(&live->blocks, compare_blocks);
    size_t kept = 0;
    for (size_t i = 0; i < live->blocks.count; i++)
        if (kept && compare_blocks(&blocks[kept - 1], &blocks[i]) == 0)
            blocks[kept - 1].bytes += blocks[i].bytes;
        else
            blocks[kept++] = blocks[i];
    live->blocks.count = kept;
}

void task_live_bytes_on_alloc(struct task_live_bytes *live, const struct block *block) {
    while (live->next_block < live->blocks.count &&
           live->blocks.items[live->next_block].time_ns < block->time_ns)
        live->next_block++;
    if (live->next_block == live->blocks.count ||
        live->blocks.items[live->next_block].time_ns > block->time_ns)
        return;
    struct surviving_block key = {block->time_ns, block->instance, 0};
    struct surviving_block *found =
        bsearch(&key, live->blocks.items, live->blocks.count, sizeof key, compare_blocks);
    if (!found)
        return;
    struct live_share *share = ARRAY_AT(&live->open, block->slot);
    share->self_bytes += found->bytes;
    share->total_bytes += found->bytes;
    found->bytes = 0;
}

void task_live_bytes_on_outliving(struct task_live_bytes *live, uint32_t slot) {
    live->outliving_bytes += ARRAY_AT(&live->open, slot)->total_bytes;
}

struct live_share task_live_bytes_on_span_end(struct task_live_bytes *live,
                                              const struct span_instance *span) {
    struct live_share share = *ARRAY_AT(&live->open, span->slot);
    live->open.items[span->slot] = (struct live_share){0};
    if (span->parent_slot != NO_ID && span->kind != SPAN_CARRIED)
        ARRAY_AT(&live->open, span->parent_slot)->total_bytes += share.total_bytes;
    share.total_bytes += live->outliving_bytes;
    live->outliving_bytes = 0;
    return share;
}

void task_live_bytes_release(struct task_live_bytes *live) {
    free(live->blocks.items);
    free(live->open.items);
}
