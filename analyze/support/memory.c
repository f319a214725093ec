#include "analyze/support/memory.h"

#include <stdatomic.h>
#include <stdio.h>

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

_Noreturn void exit_out_of_memory(void) {
    static atomic_flag is_exiting = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_exiting))
        pause(); // another thread has run out too, and is saying so
    // Not stdio: this may be inside its malloc, or in a signal handler.
    static const char message[] = "spananalyze: out of memory\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(2);
}

static void *or_exit(void *block) {
    if (!block)
        exit_out_of_memory();
    return block;
}

// Arrays of millions of blocks are read at random, which is quicker in huge pages. The advice
// covers the block's whole mapping, since mremap cannot grow one that is split.
static void *with_huge_pages(void *block, size_t size_bytes) {
    enum { LEAST_BYTES = 32 << 20 };
    if (size_bytes >= LEAST_BYTES) {
        size_t lead_bytes = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - lead_bytes, lead_bytes + malloc_usable_size(block), MADV_HUGEPAGE);
    }
    return block;
}

void *xcalloc(size_t count, size_t size) {
    return with_huge_pages(or_exit(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *xreallocarray(void *block, size_t count, size_t size) {
    block = or_exit(reallocarray(block, count ? count : 1, size ? size : 1));
    return with_huge_pages(block, count * size);
}

char *xstrdup(const char *text) {
    return or_exit(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments) {
    char *text = NULL;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (items && needed <= *capacity)
        return items;
    size_t grown = *capacity + *capacity / 2 + 4;
    *capacity = grown > needed ? grown : needed;
    return xreallocarray(items, *capacity, item_size);
}

void *array_extend(void *items, size_t *count, size_t *capacity, size_t needed, size_t item_size) {
    char *bytes = array_reserve(items, capacity, needed, item_size);
    if (needed > *count) {
        memset(bytes + *count * item_size, 0, (needed - *count) * item_size);
        *count = needed;
    }
    return bytes;
}
