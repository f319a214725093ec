// An allocator to preload after the tracer. Its calloc and realloc call malloc and free through
// the symbol table, and, unlike glibc's, it may be called from a signal handler.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 16 };

static _Alignas(HEADER_BYTES) char arena[256 << 20];
static atomic_size_t used_bytes;

void *malloc(size_t size) {
    size_t start = atomic_fetch_add(&used_bytes, (size / HEADER_BYTES + 2) * HEADER_BYTES);
    if (size > sizeof arena || start + size + HEADER_BYTES > sizeof arena)
        return NULL;
    memcpy(arena + start, &size, sizeof size);
    return arena + start + HEADER_BYTES;
}

void free(void *block) {
    (void)block;
}

void *calloc(size_t count, size_t size) {
    void *block = malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *block, size_t size) {
    void *moved = malloc(size);
    if (block && moved) {
        size_t old_size;
        memcpy(&old_size, (char *)block - HEADER_BYTES, sizeof old_size);
        memcpy(moved, block, old_size < size ? old_size : size);
        free(block);
    }
    return moved;
}
