// Allocations from stacks that are hard to walk.
#include "testing.h"

#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

NOINLINE static void allocate_here(void) {
    keep(malloc(1001));
}

static ucontext_t scheduler, fibers[2];

NOINLINE static void fiber_body(int index) {
    for (;;) {
        allocate_here();
        CHECK(swapcontext(&fibers[index], &scheduler) == 0);
    }
}

// Each fiber's stack is unmapped while the other still allocates.
static void on_fibers(void) {
    enum { STACK_BYTES = 1 << 16 };
    for (int i = 0; i < 2; i++) {
        CHECK(getcontext(&fibers[i]) == 0);
        fibers[i].uc_stack.ss_size = STACK_BYTES;
        fibers[i].uc_stack.ss_sp =
            mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        makecontext(&fibers[i], (void (*)(void))fiber_body, 1, i);
    }
    for (int turn = 0; turn < 100; turn++) {
        CHECK(swapcontext(&scheduler, &fibers[turn % 2]) == 0);
        if (turn >= 98)
            CHECK(munmap(fibers[turn % 2].uc_stack.ss_sp, STACK_BYTES) == 0);
    }
    allocate_here();
}

NOINLINE static void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        allocate_here();
    keep(NULL);
}

static void very_deep(void) {
    descend(10000);
}

// Calls its argument from code that has no unwind data and a wild frame pointer.
static void generated_code(void) {
#ifdef __x86_64__
    // push %rbp; mov $0x1008, %ebp; call *%rdi; nop; pop %rbp; ret
    static const unsigned char code[] = {0x55, 0xbd, 0x08, 0x10, 0,   0,
                                         0xff, 0xd7, 0x90, 0x5d, 0xc3};
    void *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    CHECK(mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))page)(allocate_here);
#else
    exit(STATUS_UNSUPPORTED);
#endif
}

// Frames of changing size put different callers at the same stack addresses.
NOINLINE static void wander(unsigned path, int depth) {
    _Alignas(64) char realigned[64];
    keep(realigned);
    keep(alloca(path % 8 * 16 + 1));
    if (depth == 0)
        free(keep(malloc(8)));
    else if (path & 1)
        wander(path / 2, depth - 1);
    else
        wander(path / 3, depth > 1 ? depth - 2 : 0);
    keep(NULL);
}

static void changing_frames(void) {
    for (unsigned i = 0; i < 20000; i++)
        wander(i * 2654435761U, (int)(i % 13));
}

// The frames in between are the same, and lie at the same addresses.
NOINLINE static void from_west(int depth) {
    descend(depth);
    keep("west");
}

NOINLINE static void from_east(int depth) {
    descend(depth);
    keep("east");
}

static void far_callers(void) {
    for (int depth = 0; depth < 200; depth++) {
        for (int turn = 0; turn < 60; turn++)
            (turn % 3 == depth % 3 ? from_west : from_east)(depth);
    }
}

static char *locked_page;

static void unlock_page(int signal_number) {
    allocate_here();
    CHECK(signal_number == SIGSEGV && mprotect(locked_page, 1, PROT_READ | PROT_WRITE) == 0);
}

// It calls nothing, so on AArch64 its return address is only in a register.
NOINLINE static void touch_page(void) {
    *(volatile char *)locked_page = 1;
}

NOINLINE static void with_large_frame(void) {
    char room[20000];
    keep(room);
    touch_page();
    keep(room);
}

static void in_handler(void) {
    locked_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(signal(SIGSEGV, unlock_page) != SIG_ERR);
    with_large_frame();
    allocate_here();
}

int main(int argc, char **argv) {
    SCENARIO(on_fibers);
    SCENARIO(very_deep);
    SCENARIO(generated_code);
    SCENARIO(changing_frames);
    SCENARIO(far_callers);
    SCENARIO(in_handler);
    return 2;
}
