// Programs with about 100 MiB resident, which the heap explains or does not.
#include "testing.h"

#include <sys/mman.h>
#include <time.h>

enum { BYTES = 100 << 20, BLOCK_BYTES = 1000, BLOCKS = BYTES / BLOCK_BYTES };

static char static_data[BYTES];
static void *blocks[BLOCKS];

static void work_for_ms(long duration_ms) {
    for (long i = 0; i < duration_ms; i++) {
        churn("work", 600, 64);
        usleep(1000);
    }
}

static void fill_heap(void) {
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memset(keep(malloc(BLOCK_BYTES)), 1, BLOCK_BYTES);
}

// Every page keeps a block, or is below one that does.
static void free_most(void) {
    for (int i = 0; i < BLOCKS - 1; i++)
        if (i % 100)
            free(blocks[i]);
}

static void bypassing(void) {
    keep(memset(static_data, 1, BYTES));
    work_for_ms(1);
}

static void fragmented(void) {
    fill_heap();
    free_most();
    work_for_ms(500);
}

static void freed_at_exit(void) {
    fill_heap();
    work_for_ms(100);
    free_most();
}

// The allocator needs four times what is asked for.
static void tiny_blocks(void) {
    for (int i = 0; i < BYTES / 64; i++)
        keep(malloc(8));
}

static void mapped(void) {
    void *start = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    memset(start, 1, BYTES);
    work_for_ms(10);
}

static void forking(void) {
    fill_heap();
    pid_t child = fork();
    if (child == 0) {
        work_for_ms(10);
        exit(0);
    }
    expect_success(child);
}

int main(int argc, char **argv) {
    SCENARIO(bypassing);
    SCENARIO(fragmented);
    SCENARIO(freed_at_exit);
    SCENARIO(tiny_blocks);
    SCENARIO(mapped);
    SCENARIO(forking);
    return 2;
}
