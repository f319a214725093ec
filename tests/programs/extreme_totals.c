// Runs whose totals are easy to show wrongly.
#include "testing.h"

enum { CHILDREN = 20, CHILD_BYTES = 1 << 20 };

static void children_in_turn(void) {
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();
        if (child == 0) {
            keep(malloc(CHILD_BYTES));
            exit(0);
        }
        expect_success(child);
    }
}

// The parent leaves 1 KiB. The child holds 2 MiB, says so, and runs until its input ends.
static void daemon_child(void) {
    keep(malloc(1024));
    if (fork() != 0)
        return;
    keep(malloc(2 << 20));
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    CHECK(read(STDIN_FILENO, (char[1]){0}, 1) == 0);
}

// A peak of 240,000 bytes, which are never freed.
static void small_blocks(void) {
    for (int i = 0; i < 10000; i++) {
        SPANTRACE_SCOPE("work");
        keep(malloc(24));
    }
}

// 2^64 + 2^62 bytes in all, and 2^62 at a time.
static void huge_blocks_in_turn(void) {
    static char block;
    for (int i = 0; i < 5; i++) {
        SPANTRACE_SCOPE("work");
        spantrace_pool_alloc("arena", &block, (size_t)1 << 62);
        spantrace_pool_free("arena", &block);
    }
}

// The same at one time. Then all are freed, and 100 bytes stay.
static void huge_blocks_at_once(void) {
    static char blocks[5];
    for (int i = 0; i < 5; i++)
        spantrace_pool_alloc("arena", &blocks[i], (size_t)1 << 62);
    for (int i = 0; i < 5; i++)
        spantrace_pool_free("arena", &blocks[i]);
    spantrace_pool_alloc("arena", blocks, 100);
}

int main(int argc, char **argv) {
    SCENARIO(children_in_turn);
    SCENARIO(daemon_child);
    SCENARIO(small_blocks);
    SCENARIO(huge_blocks_in_turn);
    SCENARIO(huge_blocks_at_once);
    return 2;
}
