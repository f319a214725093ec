// Blocks from tiny to huge, each size in its own span. Every second block is kept.
#include "testing.h"

static void allocate(const char *span, int count, size_t size) {
    SPANTRACE_SCOPE(span);
    for (int i = 0; i < count; i++) {
        void *block = keep(malloc(size));
        if (i % 2)
            free(block);
    }
}

// None of these blocks is temporary, whichever of its neighbours are sampled.
static void interleave(void) {
    SPANTRACE_SCOPE("interleaved");
    for (int i = 0; i < 10; i++) {
        void *large = keep(malloc(1 << 20));
        keep(malloc(1));
        free(large);
        void *small = keep(malloc(1));
        large = keep(malloc(1 << 20));
        free(small);
        free(large);
    }
}

int main(void) {
    interleave();
    for (int round = 0; round < 10; round++) {
        allocate("tiny", 10000, 16);
        allocate("middle", 20, 10000);
        allocate("huge", 2, 1 << 20);
    }
    return 0;
}
