// A mimalloc of a later version, with a function that the tracer has never heard of.
#include <stddef.h>

void *mi_malloc(size_t size);
void *mi_future_alloc(size_t size, int flags);

void *mi_malloc(size_t size) {
    static char memory[1];
    return size ? memory : NULL;
}

void *mi_future_alloc(size_t size, int flags) {
    return flags ? NULL : mi_malloc(size);
}
