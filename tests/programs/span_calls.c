// Ordinary and careless uses of the span calls.
#include "testing.h"

#include <sys/mman.h>

static void sibling_frees(void) {
    SPANTRACE_SCOPE("parent");
    spantrace_begin("first");
    void *block = keep(malloc(100));
    spantrace_end();
    spantrace_begin("second");
    free(block);
    spantrace_end();
}

static void stray_ends(void) {
    spantrace_end();
    spantrace_exit();
    spantrace_end();
    churn("after", 3, 10);
}

static void open_at_exit(void) {
    spantrace_begin("outer");
    spantrace_begin("inner");
    keep(malloc(100));
}

static void odd_names(void) {
    static char huge[1 << 20];
    memset(huge, 'x', sizeof huge - 1);
    churn(NULL, 1, 10);
    churn(huge, 2, 10);
    churn("\xff\xfe\x1b[31m\"\n", 3, 10);
    churn("", 4, 10);
    churn("plain", 5, 10);
    spantrace_label(NULL);
    spantrace_mark(NULL);
    spantrace_count(NULL, 1);
}

// One buffer holds every name in turn.
static void many_names(void) {
    char name[32];
    for (int i = 0; i < 100000; i++) {
        snprintf(name, sizeof name, "name %d", i);
        churn(name, 1, (size_t)i % 100);
    }
}

static void *allocate_unseen(void *unused) {
    churn("other thread", 5, 1000);
    return unused;
}

static void pauses(void) {
    SPANTRACE_SCOPE("all");
    void *known = keep(malloc(100));
    spantrace_pause();
    spantrace_pause();
    join_thread(start_thread(allocate_unseen, NULL));
    spantrace_resume();
    void *unknown = keep(malloc(1000));
    free(known);
    spantrace_resume();
    free(unknown);
    keep(malloc(7));
}

// The arena's first block has the address of the heap block that holds it.
static void pools(void) {
    SPANTRACE_SCOPE("work");
    char *arena = keep(malloc(1000));
    for (int i = 0; i < 10; i++)
        spantrace_pool_alloc("arena", arena + i * 100, 70);
    for (int i = 0; i < 4; i++)
        spantrace_pool_free("arena", arena + i * 100);
}

static void mappings(void) {
    SPANTRACE_SCOPE("work");
    size_t unit = 1 << 16;
    char *range = mmap(NULL, 4 * unit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(range != MAP_FAILED && munmap(range + unit, unit) == 0);
    keep(malloc(1 << 20)); // the allocator's own mapping is not the program's
}

int main(int argc, char **argv) {
    SCENARIO(sibling_frees);
    SCENARIO(stray_ends);
    SCENARIO(open_at_exit);
    SCENARIO(odd_names);
    SCENARIO(many_names);
    SCENARIO(pauses);
    SCENARIO(pools);
    SCENARIO(mappings);
    return 2;
}
