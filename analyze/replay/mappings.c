// Anonymous mappings: blocks of the pool "mmap" that can be unmapped a piece at a time.
#include "analyze/replay/accounts.h"

#include <search.h>

struct mapping {
    struct live_block block;
    uint64_t piece_count;
};

// What is left of a mapping. Pieces never overlap.
struct piece {
    uint64_t start;
    uint64_t end;
    struct mapping *mapping;
};

// Overlapping ranges are equal, so a search finds one of the pieces in a range.
static int compare_pieces(const void *left_piece, const void *right_piece) {
    const struct piece *left = left_piece, *right = right_piece;
    return (left->start >= right->end) - (left->end <= right->start);
}

static void add_piece(struct process_state *process, struct piece piece) {
    if (piece.start >= piece.end)
        return;
    struct piece *kept = xcalloc(1, sizeof *kept);
    *kept = piece;
    piece.mapping->piece_count++;
    if (!tsearch(kept, &process->mappings, compare_pieces))
        exit_out_of_memory();
}

static void free_piece(void *piece) {
    struct mapping *mapping = ((struct piece *)piece)->mapping;
    if (--mapping->piece_count == 0)
        free(mapping);
    free(piece);
}

static struct live_block piece_block(const struct mapping *mapping, uint64_t start, uint64_t end) {
    struct live_block block = mapping->block;
    block.address = start;
    block.size_bytes = end - start;
    return block;
}

static struct piece range_of(uint64_t address, uint64_t bytes) {
    return (struct piece){address, bytes > UINT64_MAX - address ? UINT64_MAX : address + bytes,
                          NULL};
}

// The kernel takes a range that starts at a page, and rounds its length up to whole ones.
static struct piece whole_pages(const struct thread_state *thread, struct piece range) {
    uint64_t in_page = thread->process->info->page_bytes - 1;
    uint64_t spare_bytes = -range.end & in_page;
    if (!(range.start & in_page) && range.end + spare_bytes > range.end)
        range.end += spare_bytes;
    return range;
}

// True if any of the range was known.
static bool unmap_range(struct replay *replay, struct thread_state *thread, struct piece range,
                        struct deallocation freed) {
    struct process_state *process = thread->process;
    bool was_known = false;
    range = whole_pages(thread, range);
    struct piece **found = NULL;
    while (range.start < range.end && (found = tfind(&range, &process->mappings, compare_pieces))) {
        struct piece *piece = *found;
        struct mapping *mapping = piece->mapping;
        tdelete(piece, &process->mappings, compare_pieces);
        add_piece(process, (struct piece){piece->start, range.start, mapping});
        add_piece(process, (struct piece){range.end, piece->end, mapping});
        struct live_block gone =
            piece_block(mapping, piece->start > range.start ? piece->start : range.start,
                        piece->end < range.end ? piece->end : range.end);
        struct weight weight = {mapping->piece_count == 1, gone.size_bytes};
        account_free(replay, thread, (struct weighed_block){&gone, process, MMAP_POOL, weight},
                     freed);
        free_piece(piece);
        was_known = true;
    }
    return was_known;
}

void play_unmap(struct replay *replay, struct thread_state *thread, uint64_t address,
                uint64_t bytes, uint32_t caller, bool is_remap) {
    bool was_known = unmap_range(replay, thread, range_of(address, bytes),
                                 (struct deallocation){.caller = caller, .is_realloc = is_remap});
    thread->remap_counts = is_remap && was_known;
}

void play_map(struct replay *replay, struct thread_state *thread, uint64_t address, uint64_t bytes,
              uint32_t stack, bool is_remap) {
    struct piece range = range_of(address, bytes);
    uint32_t caller = replay->catalog->stacks.items[stack].frame;
    unmap_range(replay, thread, range, (struct deallocation){.caller = caller});
    if (range.start == range.end || (is_remap && !thread->remap_counts))
        return;
    struct mapping *mapping = range.mapping = xcalloc(1, sizeof *mapping);
    struct weight weight = {1, range.end - range.start};
    fill_live_block(&mapping->block, replay, thread, address, weight.bytes, stack);
    add_piece(thread->process, range);
    if (thread->is_counted)
        account_allocation(
            replay, thread,
            (struct weighed_block){&mapping->block, thread->process, MMAP_POOL, weight}, is_remap);
}

// The last piece of a mapping has its count.
void end_mappings(struct replay *replay, struct process_state *process, enum block_fate fate) {
    while (process->mappings) {
        struct piece *piece = *(struct piece **)process->mappings;
        struct live_block live = piece_block(piece->mapping, piece->start, piece->end);
        struct weight weight = {piece->mapping->piece_count == 1, live.size_bytes};
        struct block shown =
            public_block((struct weighed_block){&live, process, MMAP_POOL, weight});
        if (live.is_counted)
            end_block(replay, &shown, fate);
        tdelete(piece, &process->mappings, compare_pieces);
        free_piece(piece);
    }
}

uint32_t mapping_stack_at(const struct process_state *process, uint64_t address) {
    struct piece word = range_of(address, 1);
    struct piece **found = tfind(&word, &process->mappings, compare_pieces);
    return found ? (*found)->mapping->block.stack : UNKNOWN_STACK;
}
