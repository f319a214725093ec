// steps WORK_PERCENT HAS_TAIL: a job of three steps, with a regression planted in `parse`. With a
// tail, every tenth instance allocates ten times as much, which is 90% more in all.
#include <spantrace.h>
#include <stdlib.h>

static void step(const char *name, long work, size_t bytes) {
    SPANTRACE_SCOPE(name);
    for (volatile long i = 0; i < work; i++) {
    }
    void *volatile block = malloc(bytes);
    free(block);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    long work_percent = atol(argv[1]), has_tail = atol(argv[2]);
    for (int i = 0; i < 300; i++) {
        SPANTRACE_SCOPE("compile");
        step("parse", 1000 * work_percent, has_tail && i % 10 == 0 ? 100000 : 10000);
        step("lower", 100000, 2000);
        step("emit", 100000, 500000);
    }
}
