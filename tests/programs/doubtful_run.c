// A run with a cut stack, a span that never ends, and a pool block that is allocated twice.
#include "testing.h"

static void *volatile kept;

// NOLINTNEXTLINE(misc-no-recursion): the stack must be deeper than the recorder follows
NOINLINE static int descend(int depth) {
    if (depth == 0)
        return (kept = malloc(100)) != NULL;
    volatile int below = descend(depth - 1);
    return below;
}

int main(void) {
    static char arena[16];
    spantrace_begin("endless");
    spantrace_pool_alloc("arena", arena, sizeof arena);
    spantrace_pool_alloc("arena", arena, sizeof arena);
    return !descend(5000);
}
