// repeat spans|calls|clocks|blocks COUNT: opens and closes a span, calls a function, reads the
// cycle counter twice, or allocates a block and keeps it, COUNT times.
#include "bench/programs/cycle_counter.h"

#include <spantrace.h>
#include <stdlib.h>
#include <string.h>

static void *volatile last_block;

// With a usual prologue, which every tracer can patch.
__attribute__((noinline)) static void called_often(long number) {
    volatile long kept[64];
    kept[number % 64] = number;
    __asm__ volatile("" : : "r"(kept) : "memory");
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "spans") == 0) {
        for (long i = 0; i < count; i++) {
            spantrace_begin("request");
            spantrace_end();
        }
    } else if (strcmp(argv[1], "calls") == 0) {
        for (long i = 0; i < count; i++)
            called_often(i);
    } else if (strcmp(argv[1], "clocks") == 0) {
        for (long i = 0; i < count; i++) {
            read_cycle_counter();
            read_cycle_counter();
        }
    } else {
        for (long i = 0; i < count; i++)
            last_block = malloc(16);
    }
    return 0;
}
