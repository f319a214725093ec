#include "analyze/model/fragmentation/allocators.h"

#include "analyze/support/pattern.h"

#include <string.h>
#include <sys/param.h>

enum { ALIGNMENT_BYTES = 16, GLIBC_HEADER_BYTES = 8, GLIBC_LEAST_BYTES = 32 };

static uint64_t round_up(uint64_t bytes, uint64_t step) {
    return (bytes + step - 1) & -step;
}

static uint64_t rounded_to_class(uint64_t size_bytes, unsigned step_bits) {
    if (size_bytes <= ALIGNMENT_BYTES / 2)
        return ALIGNMENT_BYTES / 2;
    uint64_t below = UINT64_C(1) << (63 - __builtin_clzll(size_bytes - 1));
    return round_up(size_bytes, MAX(below >> step_bits, ALIGNMENT_BYTES));
}

uint64_t size_class(uint64_t size_bytes) {
    return rounded_to_class(size_bytes, 2);
}

static uint64_t finer_size_class(uint64_t size_bytes) {
    return rounded_to_class(size_bytes, 3);
}

static uint64_t glibc_chunk_bytes(uint64_t size_bytes) {
    return MAX(round_up(size_bytes + GLIBC_HEADER_BYTES, ALIGNMENT_BYTES), GLIBC_LEAST_BYTES);
}

#define MOVE_SURVIVORS                                                                             \
    "Copy the surviving blocks to new ones once their neighbours are freed, or allocate them "     \
    "apart from the short-lived ones"

static const struct allocator glibc = {
    "glibc", glibc_chunk_bytes,
    "glibc puts blocks of all sizes side by side, in the order of their allocation. " MOVE_SURVIVORS
    ". If the two kinds differ in size, jemalloc keeps them apart: LD_PRELOAD=libjemalloc.so.2.",
    "By itself glibc returns free memory only from the top of a heap. Call malloc_trim(0) after "
    "freeing much.",
    "Each thread may fill a heap of its own: try MALLOC_ARENA_MAX=2."};

static const struct allocator jemalloc = {
    "jemalloc", size_class,
    "jemalloc fills a run of pages with blocks of one size class, and other sizes cannot use its "
    "gaps. " MOVE_SURVIVORS " (mallocx with MALLOCX_ARENA). Rounding requests to fewer sizes helps "
    "too.",
    "jemalloc keeps a whole run of pages for one block, and returns free runs only gradually and "
    "while it is being called. For the free runs, try "
    "MALLOC_CONF=background_thread:true,dirty_decay_ms:1000.",
    NULL};

static const struct allocator tcmalloc = {
    "tcmalloc", finer_size_class,
    "tcmalloc fills a run of pages with blocks of one size class, and other sizes cannot use its "
    "gaps. " MOVE_SURVIVORS ". Rounding requests to fewer sizes helps too.",
    "tcmalloc keeps a whole run of pages for one block, and returns free runs slowly. For the free "
    "runs, call MallocExtension_ReleaseFreeMemory() or try TCMALLOC_AGGRESSIVE_DECOMMIT=1.",
    NULL};

static const struct allocator mimalloc = {
    "mimalloc", size_class,
    "mimalloc fills 64 KiB or more with blocks of one size class, and other sizes cannot use the "
    "gaps. " MOVE_SURVIVORS " (mi_heap_new). Rounding requests to fewer sizes helps too.",
    "mimalloc keeps 64 KiB or more for one block, and returns free memory after a delay. For the "
    "free memory, call mi_collect(true) or try MIMALLOC_PURGE_DELAY=0 (with version 2.0, "
    "only MIMALLOC_DECOMMIT_DELAY=0).",
    NULL};

static const struct allocator unknown = {
    "the allocator", size_class, MOVE_SURVIVORS ".",
    "Look for the allocator's call or setting that returns free memory to the system.", NULL};

const struct allocator *allocator_of(const struct trace_process *process) {
    static const struct {
        const char *pattern;
        const struct allocator *allocator;
    } modules[] = {{"^libc.so", &glibc},
                   {"^libc-2.", &glibc},
                   {"jemalloc", &jemalloc},
                   {"tcmalloc", &tcmalloc},
                   {"mimalloc", &mimalloc}};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (pattern_matches(modules[i].pattern, basename(process->allocator)))
            return modules[i].allocator;
    return &unknown;
}
