// Heaps whose course over time is known.
#include "testing.h"

#include <signal.h>
#include <sys/mman.h>

enum { KIB = 1024, MIB = 1024 * KIB, PAUSE_US = 20 * 1000 };

NOINLINE static void *load_table(void) {
    return keep(malloc(1 * MIB)); // line: table
}

NOINLINE static void *make_spike(void) {
    return keep(malloc(8 * MIB)); // line: spike
}

NOINLINE static void *remember(void) {
    return keep(malloc(100));
}

// 1 MiB is held throughout. Each of three rounds keeps 100 bytes, and the second has 8 MiB more for
// an instant. The 1 MiB is freed at the end.
static void phases(void) {
    spantrace_begin("load");
    void *table = load_table();
    spantrace_end();
    spantrace_mark("loaded");
    for (int round = 1; round <= 3; round++) {
        usleep(PAUSE_US);
        SPANTRACE_SCOPE("round");
        remember();
        churn("scratch", 10, 64);
        if (round == 2) {
            SPANTRACE_SCOPE("spike");
            free(make_spike());
        }
        spantrace_mark("round");
    }
    spantrace_mark("end");
    usleep(PAUSE_US);
    free(table);
}

// The child leaves 1 MiB and is gone by the time of the mark, when the parent holds 100 bytes.
static void ended_child(void) {
    pid_t child = fork();
    if (child == 0) {
        SPANTRACE_SCOPE("child");
        load_table();
        _exit(0);
    }
    expect_success(child);
    SPANTRACE_SCOPE("parent");
    remember();
    spantrace_mark("alone");
    usleep(PAUSE_US);
}

// Gains 100 bytes each millisecond, 100 times, and then dies without a word.
static void killed(void) {
    for (int i = 0; i < 100; i++) {
        usleep(1000);
        remember();
    }
    raise(SIGKILL);
}

static void *named_thread(void *unused) {
    CHECK(pthread_setname_np(pthread_self(), "loader") == 0);
    load_table();
    return unused;
}

static void threads(void) {
    join_thread(start_thread(named_thread, NULL));
    free(make_spike());
}

static void deep(void) {
    for (int i = 0; i < 30000; i++) {
        spantrace_begin(i % 2 ? "odd" : "even");
        remember();
    }
}

NOINLINE static char *map(size_t size) {
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

// Holds 4, 3, 2, 3, 8 and then 4 MiB.
static void mappings(void) {
    spantrace_begin("pieces");
    char *pieces = map(4 * MIB);
    spantrace_end();
    spantrace_mark("whole");
    CHECK(munmap(pieces + MIB, MIB) == 0);
    spantrace_mark("holed");
    CHECK(munmap(pieces, 2 * MIB) == 0); // half of it is the hole
    spantrace_mark("trimmed");
    SPANTRACE_SCOPE("remapped");
    char *growing = mremap(map(MIB), MIB, 6 * MIB, MREMAP_MAYMOVE);
    CHECK(growing != MAP_FAILED);
    spantrace_mark("grown");
    CHECK(mremap(growing, 6 * MIB, 2 * MIB, 0) == growing);
}

int main(int argc, char **argv) {
    SCENARIO(phases);
    SCENARIO(ended_child);
    SCENARIO(killed);
    SCENARIO(threads);
    SCENARIO(deep);
    SCENARIO(mappings);
    return 2;
}
