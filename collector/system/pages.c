#include "collector/system/pages.h"

#include "collector/system/kernel.h"

#include <sys/mman.h>

enum { SMALLEST_GROWING_BYTES = 4096 };

static _Atomic uint64_t touched_bytes;

static void *pages_or_null(long result) {
    return kernel_failed(result) ? NULL : (void *)result;
}

void *pages_map(size_t size_bytes) {
    // MAP_STACK keeps huge pages away, which would make sparse tables resident.
    return pages_or_null(KERNEL(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1));
}

void pages_unmap(void *pages, size_t size_bytes) {
    KERNEL(munmap, pages, size_bytes);
}

void pages_replace(void *pages, size_t size_bytes) {
    KERNEL(mmap, pages, size_bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
}

void *pages_map_file(int fd, uint64_t offset, size_t size_bytes) {
    void *pages = pages_or_null(
        KERNEL(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset));
    // Reading ahead would make a short process pay for megabytes that it never touches.
    if (pages)
        KERNEL(madvise, pages, size_bytes, MADV_RANDOM);
    return pages;
}

bool pages_reserve(struct growing_pages *pages, size_t size_bytes) {
    if (likely(size_bytes <= pages->size_bytes))
        return true;
    size_t grown = pages->size_bytes ? pages->size_bytes : SMALLEST_GROWING_BYTES;
    while (grown < size_bytes)
        grown *= 2;
    uint64_t mask = signals_block();
    void *start =
        pages->start
            ? pages_or_null(KERNEL(mremap, pages->start, pages->size_bytes, grown, MREMAP_MAYMOVE))
            : pages_map(grown);
    if (start) {
        pages_note_touched(grown - pages->size_bytes);
        *pages = (struct growing_pages){start, grown};
    }
    signals_restore(mask);
    return start;
}

void pages_note_touched(size_t size_bytes) {
    touched_bytes += size_bytes;
}

uint64_t pages_touched_bytes(void) {
    return touched_bytes;
}
