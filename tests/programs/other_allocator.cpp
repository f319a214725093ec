// Checks that blocks come from an allocator other than glibc's, and uses jemalloc's own calls.
#include "testing.h"

#include <malloc.h>

extern "C" {
__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void *rallocx(void *block, size_t size, int flags);
__attribute__((weak)) void dallocx(void *block, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);
}

// glibc would round 64 up to 72; the others have a size class for it.
static void *served_by_another(void *block) {
    CHECK(malloc_usable_size(block) == 64);
    return block;
}

static void ownership() {
    SPANTRACE_SCOPE("work");
    for (int i = 0; i < 1000; i++) {
        free(served_by_another(malloc(64)));
        operator delete(served_by_another(operator new(64)));
    }
}

static void jemalloc_calls() {
    SPANTRACE_SCOPE("work");
    dallocx(mallocx(100, 0), 0);
    sdallocx(rallocx(mallocx(200, 0), 4000, 0), 4000, 0);
    free(mallocx(50000, 0));
}

int main(int argc, char **argv) {
    SCENARIO(ownership);
    SCENARIO(jemalloc_calls);
    return 2;
}
