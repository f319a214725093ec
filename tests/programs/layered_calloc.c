// With LIBRARY, a calloc that is built on malloc. Without, 200,000 calls of it for 100 bytes each.
#include "testing.h"

#ifdef LIBRARY

void *calloc(size_t count, size_t size) {
    void *block = keep(malloc(count * size));
    return block ? memset(block, 0, count * size) : NULL;
}

#else

int main(void) {
    SPANTRACE_SCOPE("work");
    for (int i = 0; i < 200000; i++)
        free(keep(calloc(1, 100)));
    return 0;
}

#endif
