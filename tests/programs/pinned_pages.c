// Heaps whose pages are known to be nearly empty. Nothing here may allocate but the sites.
#include "testing.h"

#include <stdint.h>

enum { MAX_BLOCKS = 100000, RECORD_BYTES = 40, BUFFER_BYTES = 4000 };

static struct {
    void *address;
    size_t size;
    int site;
} blocks[MAX_BLOCKS];

static NOINLINE void *note(size_t page) {
    return keep(aligned_alloc(page, 100));
}

static NOINLINE void *sheet(size_t page) {
    return keep(aligned_alloc(page, 2 * page + 1000));
}

// Each block starts a page, so it has its last one to itself.
static void alone(void) {
    for (int i = 0; i < 1000; i++)
        note(getpagesize());
    for (int i = 0; i < 500; i++)
        sheet(getpagesize());
}

static NOINLINE void *record(size_t size) {
    return memset(keep(malloc(size)), 1, size);
}

static NOINLINE void *buffer(size_t size) {
    void *block = memset(keep(malloc(size)), 2, size);
    return keep(block);
}

static void shuffle(int steps) {
    for (int step = 0; step < steps; step++) {
        int i = rand() % 2000;
        free(blocks[i].address);
        blocks[i].site = rand() % 3;
        blocks[i].size = 1 + rand() % (blocks[i].site == 1 ? 200 : 12000);
        blocks[i].address = blocks[i].site == 0   ? NULL
                            : blocks[i].site == 1 ? record(blocks[i].size)
                                                  : buffer(blocks[i].size);
    }
}

// The last of a line of forks lists its blocks. Each parent goes on changing its own.
static void shuffled(unsigned seed, int forks) {
    srand(seed);
    shuffle(5000);
    for (int i = 0; i < forks; i++) {
        pid_t child = fork();
        shuffle(child ? 3000 : 1000);
        if (child) {
            expect_success(child);
            return;
        }
    }
    static char line[64];
    CHECK(write(1, line, sprintf(line, "%d\n", getpid())) > 0);
    for (int i = 0; i < 2000; i++)
        if (blocks[i].address)
            CHECK(write(1, line,
                        sprintf(line, "%s %lu %zu\n", blocks[i].site == 1 ? "record" : "buffer",
                                (unsigned long)(uintptr_t)blocks[i].address, blocks[i].size)) > 0);
}

static void fill(int pairs) {
    for (int i = 0; i < 2 * pairs; i += 2) {
        blocks[i].address = record(RECORD_BYTES);
        blocks[i + 1].address = buffer(BUFFER_BYTES);
    }
    spantrace_mark("full");
}

static void free_from(int first, int step) {
    for (int i = first; i < MAX_BLOCKS; i += step) {
        free(blocks[i].address);
        blocks[i].address = NULL;
    }
}

static void work(void) {
    for (int i = 0; i < 200; i++) {
        churn("work", 100, 64);
        usleep(1000);
    }
}

// With glibc, each record is then alone in its page.
static void working(void) {
    fill(12000);
    free_from(1, 2);
    work();
    free_from(0, 1);
}

static void waiting(void) {
    fill(12000);
    free_from(1, 2);
    usleep(500000);
    free_from(0, 1);
}

static void only_leaving(void) {
    fill(12000);
    work();
    free_from(1, 2);
    free_from(0, 1);
}

// No page is pinned, but the last record keeps the free ones below it from the system.
static void free_below_the_top(void) {
    fill(12000);
    record(BUFFER_BYTES);
    free_from(0, 1);
    work();
}

static void also_losing(void) {
    fill(12000);
    free_from(1, 2);
    work();
    for (int i = 0; i < 200; i++) {
        buffer(1 << 19);
        usleep(1000);
    }
}

// glibc takes 32 bytes for each.
static void tiny(void) {
    for (int i = 0; i < 100000; i++)
        record(4);
}

static void paused(void) {
    spantrace_pause();
    record(RECORD_BYTES);
    spantrace_resume();
    record(RECORD_BYTES);
}

int main(int argc, char **argv) {
    SCENARIO(alone);
    SCENARIO(working);
    SCENARIO(waiting);
    SCENARIO(only_leaving);
    SCENARIO(free_below_the_top);
    SCENARIO(also_losing);
    SCENARIO(tiny);
    SCENARIO(paused);
    CHECK(argc == 3);
    shuffled(atoi(argv[1]), atoi(argv[2]));
    return 0;
}
