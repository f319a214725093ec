// repeat spans|names|requests|calls|clocks|stacks|blocks COUNT: does one thing COUNT times. It
// opens and closes a span, or one with a new name; handles a request; calls a function; reads the
// cycle counter twice; allocates from a new stack; or allocates a block and keeps it.
#include "bench/programs/cycle_counter.h"

#include <spantrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *volatile last_block;

// With a usual prologue, which every tracer can patch.
__attribute__((noinline)) static void called_often(long number) {
    volatile long kept[64];
    kept[number % 64] = number;
    __asm__ volatile("" : : "r"(kept) : "memory");
}

// Four spans, a label of its own and two blocks, of which one in a thousand stays.
static void handle_request(long number) {
    static const char *const steps[] = {"parse", "query", "render"};
    char label[32];
    snprintf(label, sizeof label, "id %ld", number);
    SPANTRACE_SCOPE("request");
    spantrace_label(label);
    for (int step = 0; step < 3; step++) {
        SPANTRACE_SCOPE(steps[step]);
        last_block = step ? malloc(16 + number % 500) : NULL;
        if (step == 1 || number % 1000)
            free(last_block);
    }
}

static void named_span(long number) {
    char name[32];
    snprintf(name, sizeof name, "request %ld", number);
    SPANTRACE_SCOPE(name);
    free(last_block = malloc(16));
}

// Each digit of `path` in base 4 chooses a call, and the highest is the outermost.
// NOLINTBEGIN(misc-no-recursion,bugprone-branch-clone)
__attribute__((noinline)) static void branch_out(long path, long unit) {
#define CALL_NUMBER(digit)                                                                         \
    case digit:                                                                                    \
        branch_out(path, unit / 4);                                                                \
        __asm__ volatile("# " #digit);                                                             \
        break
    switch (unit ? path / unit % 4 : -1) {
        CALL_NUMBER(0);
        CALL_NUMBER(1);
        CALL_NUMBER(2);
        CALL_NUMBER(3);
    default:
        free(last_block = malloc(16));
        __asm__ volatile("");
    }
}
// NOLINTEND(misc-no-recursion,bugprone-branch-clone)

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "spans") == 0) {
        for (long i = 0; i < count; i++) {
            spantrace_begin("request");
            spantrace_end();
        }
    } else if (strcmp(argv[1], "requests") == 0) {
        for (long i = 0; i < count; i++)
            handle_request(i);
    } else if (strcmp(argv[1], "names") == 0) {
        for (long i = 0; i < count; i++)
            named_span(i);
    } else if (strcmp(argv[1], "stacks") == 0) {
        for (long i = 0; i < count; i++)
            branch_out(i, 1L << 22);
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
