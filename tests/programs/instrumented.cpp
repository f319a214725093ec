// For -finstrument-functions. Each function allocates its own power of ten, so the bytes of a node
// show whose allocations it was given.
#include <csetjmp>
#include <cstdlib>

#define FUNCTION extern "C" __attribute__((noinline))
#define UNSEEN static __attribute__((noinline, no_instrument_function))

static jmp_buf landing;

// Not instrumented, and with a frame deeper than those that a jump leaves behind.
UNSEEN void allocate(size_t size) {
    volatile char room[512];
    room[0] = 0;
    free(malloc(size + room[0]));
}

FUNCTION void jumps() {
    allocate(1);
    longjmp(landing, 1);
}

FUNCTION void jumped_over() {
    jumps();
    allocate(100000);
}

FUNCTION void lands() {
    for (volatile int i = 0; i < 3; i = i + 1)
        if (!setjmp(landing))
            jumped_over();
    allocate(10);
}

FUNCTION void throws() {
    throw 1;
}

FUNCTION void thrown_over() {
    throws();
    allocate(100000);
}

FUNCTION void catches() {
    try {
        thrown_over();
    } catch (int) {
        allocate(100);
    }
}

extern "C" inline __attribute__((always_inline)) void inlined() {
    allocate(1000);
}

FUNCTION void last() {
    inlined();
}

int main() {
    lands();
    catches();
    last();
    allocate(10000);
}
