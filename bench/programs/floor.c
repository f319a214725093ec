// The least that a preloaded tracer can cost: hooks that forward to glibc and, with -DREAD_CLOCK,
// also read the cycle counter.
#include "bench/programs/cycle_counter.h"

#include <stdlib.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

static inline void note_event(void) {
#ifdef READ_CLOCK
    read_cycle_counter();
#endif
    __asm__ volatile(""); // keeps a real call in place of a jump
}

void *malloc(size_t size) {
    void *block = __libc_malloc(size);
    note_event();
    return block;
}

void free(void *block) {
    note_event();
    __libc_free(block);
}
