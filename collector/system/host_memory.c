#include "collector/system/host_memory.h"

#include "collector/system/kernel.h"

#include <string.h>
#include <sys/uio.h>

enum { KNOWN_PAGES = 2048, GENERATION_SHIFT = 44 };

// By page number: that number, and above it the generation in which the page could be read.
static _Atomic uint64_t known_pages[KNOWN_PAGES] LARGE;
static _Atomic uint64_t generation = 1;

// The kernel loads the eight bytes of the mask before it rejects the first argument.
static bool word_is_readable(uintptr_t address) {
    return address && KERNEL(rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

bool host_is_readable(struct checked_pages *checked, const void *start, size_t size_bytes) {
    struct address_range *known = &checked->readable;
    uintptr_t end = (uintptr_t)start + size_bytes;
    for (uintptr_t page = page_start((uintptr_t)start); page < end; page += SMALLEST_PAGE_BYTES) {
        if (range_holds(known, page))
            continue;
        if (!word_is_readable(page))
            return false;
        if (page != known->start + known->size)
            *known = (struct address_range){page, 0};
        known->size += SMALLEST_PAGE_BYTES;
    }
    return end >= (uintptr_t)start;
}

long host_text_length(struct checked_pages *checked, const char *text, size_t limit) {
    size_t length = 0;
    while (length < limit) {
        size_t room = SMALLEST_PAGE_BYTES - (uintptr_t)(text + length) % SMALLEST_PAGE_BYTES;
        room = room < limit - length ? room : limit - length;
        if (!host_is_readable(checked, text + length, 1))
            return -1;
        size_t found = strnlen(text + length, room);
        length += found;
        if (found < room)
            break;
    }
    return (long)length;
}

bool module_part_is_readable(const void *start, size_t size_bytes) {
    uintptr_t last = ((uintptr_t)start + size_bytes - 1) / SMALLEST_PAGE_BYTES;
    for (uintptr_t page = (uintptr_t)start / SMALLEST_PAGE_BYTES; page <= last; page++) {
        uint64_t tag = generation << GENERATION_SHIFT ^ page;
        if (known_pages[page % KNOWN_PAGES] == tag)
            continue;
        if (!word_is_readable(page * SMALLEST_PAGE_BYTES))
            return false;
        known_pages[page % KNOWN_PAGES] = tag;
    }
    return true;
}

void module_parts_forget(struct address_range range) {
    struct address_range pages = {range.start / SMALLEST_PAGE_BYTES,
                                  range.size / SMALLEST_PAGE_BYTES + 1};
    for (size_t i = 0; i < pages.size && i < KNOWN_PAGES; i++) {
        _Atomic uint64_t *known = &known_pages[(pages.start + i) % KNOWN_PAGES];
        if (range_holds(&pages, *known ^ generation << GENERATION_SHIFT))
            *known = 0;
    }
}

void module_parts_forget_all(void) {
    generation++;
}

bool host_copy(void *to, uintptr_t from, size_t size_bytes) {
    // By the thread's id, since the process's stops working when its first thread has exited.
    long thread = kernel_tid();
    struct iovec target = {to, size_bytes}, source = {(void *)from, size_bytes};
    long result = KERNEL(process_vm_readv, thread, &target, 1, &source, 1, 0);
    if (result >= 0 || result == -EFAULT)
        return result == (long)size_bytes;
    // Some sandboxes refuse that call.
    if (!host_is_readable(&(struct checked_pages){0}, (const void *)from, size_bytes))
        return false;
    memcpy(to, (const void *)from, size_bytes);
    return true;
}
