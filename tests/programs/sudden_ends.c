// Ends without running its destructors, inside a span, after 54,321 allocations of 10 bytes.
#include "testing.h"

#include <signal.h>
#include <sys/resource.h>

static void killed(void) {
    raise(SIGKILL);
}

static void exits_at_once(void) {
    _exit(3);
}

static void segfault(void) {
    *(volatile int *)keep(NULL) = 1;
}

int main(int argc, char **argv) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    spantrace_begin("last words");
    for (int i = 0; i < 54321; i++)
        keep(malloc(10));
    SCENARIO(killed);
    SCENARIO(exits_at_once);
    SCENARIO(segfault);
    SCENARIO(abort);
    return 2;
}
