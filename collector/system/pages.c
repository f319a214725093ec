#include "collector/system/pages.h"

#include "collector/system/kernel.h"
#include "collector/system/range_list.h"

#include <sys/mman.h>

enum { SMALLEST_GROWING_BYTES = 4096, ROW_ALIGNMENT_BYTES = 2 << 20 };
enum { DISTANCE_SHARE = 128 }; // of the address space: a terabyte on x86-64

static _Atomic uint64_t touched_bytes;
static _Atomic uint64_t mapped_bytes;
static _Atomic bool host_locks_memory;
static struct range_list mapped LARGE;

static void *pages_or_null(long result) {
    return kernel_failed(result) ? NULL : (void *)result;
}

static size_t whole_pages(size_t size_bytes) {
    return (size_bytes + LARGEST_PAGE_BYTES - 1) & -(size_t)LARGEST_PAGE_BYTES;
}

// Ours lie in a row, far below the libraries. The kernel would put them into the hole that the host
// has just made, where it may yet unmap again, or map at a fixed address.
static uintptr_t choose_place(size_t size_bytes) {
    static _Atomic uintptr_t used_bytes;
    uintptr_t library = (uintptr_t)&used_bytes;
    uintptr_t start = (library - library / DISTANCE_SHARE) & -(uintptr_t)ROW_ALIGNMENT_BYTES;
    uintptr_t offset = atomic_fetch_add(&used_bytes, whole_pages(size_bytes));
    return start + offset % whole_pages(library / DISTANCE_SHARE / 2);
}

static void *map(size_t size_bytes, int flags, int fd, uint64_t offset) {
    // A locked mapping would be filled at once, and count against the host's limit. One that was
    // unlocked stays so as it grows.
    size_t first_bytes = host_locks_memory ? 1 : size_bytes;
    uintptr_t place = choose_place(size_bytes);
    void *first =
        pages_or_null(KERNEL(mmap, place, first_bytes, PROT_READ | PROT_WRITE, flags, fd, offset));
    void *pages = first;
    if (first && first_bytes != size_bytes) {
        KERNEL(munlock, first, first_bytes);
        pages = pages_or_null(KERNEL(mremap, first, first_bytes, size_bytes, MREMAP_MAYMOVE));
        if (!pages)
            KERNEL(munmap, first, first_bytes);
    }
    if (pages) {
        mapped_bytes += size_bytes;
        range_list_add(&mapped, (struct address_range){(uintptr_t)pages, size_bytes});
    }
    return pages;
}

void *pages_map(size_t size_bytes) {
    // MAP_STACK keeps huge pages away, which would make sparse tables resident.
    return map(size_bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
}

void pages_unmap(void *pages, size_t size_bytes) {
    if (!pages)
        return;
    range_list_remove(&mapped, (struct address_range){(uintptr_t)pages, size_bytes});
    if (KERNEL(munmap, pages, size_bytes) == 0)
        mapped_bytes -= size_bytes;
}

void pages_hand_to_host(void *pages, size_t size_bytes) {
    range_list_remove(&mapped, (struct address_range){(uintptr_t)pages, size_bytes});
}

void pages_replace(void *pages, size_t size_bytes) {
    KERNEL(mmap, pages, size_bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
}

void *pages_map_file(int fd, uint64_t offset, size_t size_bytes) {
    void *pages = map(size_bytes, MAP_SHARED, fd, offset);
    // Reading ahead would make a short process pay for megabytes that it never touches.
    if (pages)
        KERNEL(madvise, pages, size_bytes, MADV_RANDOM);
    return pages;
}

bool pages_grow(struct growing_pages *pages, size_t size_bytes) {
    size_t grown = pages->size_bytes ? pages->size_bytes : SMALLEST_GROWING_BYTES;
    while (grown < size_bytes)
        grown *= 2;
    uint64_t mask = signals_block();
    void *start = pages_map(grown);
    if (start && pages->start) {
        range_list_remove(&mapped,
                          (struct address_range){(uintptr_t)pages->start, pages->size_bytes});
        if (host_locks_memory)
            KERNEL(munlock, pages->start, pages->size_bytes);
        if (kernel_failed(KERNEL(mremap, pages->start, pages->size_bytes, grown,
                                 MREMAP_MAYMOVE | MREMAP_FIXED, start))) {
            pages_unmap(start, grown);
            start = NULL;
        }
    }
    if (start) {
        pages_note_touched(grown - pages->size_bytes);
        mapped_bytes -= pages->size_bytes;
        *pages = (struct growing_pages){start, grown};
    }
    signals_restore(mask);
    return start;
}

void pages_release(struct growing_pages *pages) {
    pages_unmap(pages->start, pages->size_bytes);
    *pages = (struct growing_pages){0};
}

void pages_stay_unlocked(void) {
    host_locks_memory = true;
}

const struct range_list *pages_list(void) {
    return &mapped;
}

uint64_t pages_mapped_bytes(void) {
    return mapped_bytes;
}

void pages_note_touched(size_t size_bytes) {
    touched_bytes += size_bytes;
}

uint64_t pages_touched_bytes(void) {
    return touched_bytes;
}
