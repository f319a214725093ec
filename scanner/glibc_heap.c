// Recognizes the memory of glibc's malloc, which maps it without passing a hook. If some is missed,
// the analyzer finds blocks outside the regions that have blocks, and takes them for held.
#include "scanner/state.h"

enum {
    CHUNK_HEADER_BYTES = 16,
    CHUNK_IS_MAPPED = 2,
    ARENA_HEAP_BYTES = 64 << 20, // each is aligned to this, and no larger
    MAX_HEAP_HEADER_BYTES = 64,
    // Before an arena's last bin: ten fast bins, the top chunk, the last remainder and 126 bins.
    BYTES_BEFORE_LAST_BIN = (10 + 2 + 2 * 126) * SCAN_WORD_BYTES,
};

struct heap_header {
    uint64_t arena;
    uint64_t previous;
    uint64_t used_bytes;
    uint64_t writable_bytes;
};

// Its pointers lead to the headers of free chunks, which overlap the ends of the blocks before
// them. The arena is found by its last bin, which is never used, and so points to itself twice.
void mark_main_arena(struct scan *scan, struct extent libc_data) {
    uint64_t start = libc_data.start & -(uint64_t)SCAN_WORD_BYTES,
             size_bytes = libc_data.end - start;
    const uint64_t *words = scan->copy;
    size_t count =
        read_memory(scan, scan->copy, start, size_bytes < COPY_BYTES ? size_bytes : COPY_BYTES) /
        SCAN_WORD_BYTES;
    for (size_t i = count; i-- > BYTES_BEFORE_LAST_BIN / SCAN_WORD_BYTES + 1;) {
        uint64_t bin = start + (i - 1) * SCAN_WORD_BYTES;
        if (words[i] == bin - CHUNK_HEADER_BYTES && words[i - 1] == words[i])
            return mark_regions(scan, (struct extent){bin - BYTES_BEFORE_LAST_BIN, bin},
                                REGION_IS_SKIPPED);
    }
}

// Calls `visit`, which may split regions, for each one that nothing has claimed so far.
static void visit_unclaimed(struct scan *scan, void (*visit)(struct scan *, struct region)) {
    for (size_t i = 0; i < scan->region_count && scan_goes_on(scan);) {
        struct region region = scan->regions[i];
        if (is_unclaimed(region))
            visit(scan, region);
        i = region_at(scan, region.end);
    }
}

static void find_arena_heaps(struct scan *scan, struct region region) {
    for (uint64_t start = (region.start + ARENA_HEAP_BYTES - 1) & -(uint64_t)ARENA_HEAP_BYTES;
         start < region.end; start += ARENA_HEAP_BYTES) {
        struct heap_header heap;
        if (!read_whole(scan, &heap, start, sizeof heap))
            continue;
        // An arena follows the header of its first heap.
        uint64_t arena_offset = heap.arena % ARENA_HEAP_BYTES;
        if (arena_offset >= sizeof heap && arena_offset <= MAX_HEAP_HEADER_BYTES &&
            (heap.previous ? heap.previous % ARENA_HEAP_BYTES == 0
                           : heap.arena - arena_offset == start) &&
            heap.used_bytes && heap.used_bytes <= heap.writable_bytes &&
            heap.writable_bytes <= ARENA_HEAP_BYTES &&
            (heap.used_bytes | heap.writable_bytes) % scan->page_bytes == 0)
            mark_regions(scan, (struct extent){start, start + heap.writable_bytes},
                         REGION_HAS_BLOCKS | REGION_OF_ALLOCATOR);
    }
}

void mark_other_arenas(struct scan *scan) {
    visit_unclaimed(scan, find_arena_heaps);
}

// A false find only costs room in the trace, since these regions stay roots.
static void find_chunk_headers(struct scan *scan, struct extent run, void *covered_until) {
    uint64_t *covered = covered_until, (*headers)[2] = (void *)scan->copy;
    run.start = (run.start + scan->page_bytes - 1) & -scan->page_bytes;
    run.start = run.start > *covered ? run.start : *covered;
    if (run.start >= run.end)
        return;
    read_page_starts(scan, headers, run);
    for (uint64_t page = run.start; page < run.end; page += scan->page_bytes, headers++) {
        uint64_t size_bytes = (*headers)[1] - CHUNK_IS_MAPPED;
        if (page < *covered || (*headers)[0] || !size_bytes || size_bytes % scan->page_bytes ||
            size_bytes > UINT64_MAX - page)
            continue;
        // The program may have protected a part of it, but its end is still mapped.
        size_t last = region_at(scan, page + size_bytes - 1);
        if (last == scan->region_count || scan->regions[last].start >= page + size_bytes)
            continue;
        *covered = page + size_bytes;
        mark_regions(scan, (struct extent){page, *covered}, REGION_HAS_BLOCKS);
    }
}

static void find_mapped_chunks(struct scan *scan, struct region region) {
    uint64_t covered_until = 0;
    visit_used_pages(scan, region, find_chunk_headers, &covered_until);
}

void mark_mapped_chunks(struct scan *scan) {
    visit_unclaimed(scan, find_mapped_chunks);
}
