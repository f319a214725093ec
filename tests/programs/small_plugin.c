// Each call keeps one block of 1,001 bytes, through an inlined function.
#include "testing.h"

__attribute__((always_inline)) static inline void *take(void) {
    return keep(malloc(1001));
}

void *plugin_work(void) {
    return keep(take());
}
