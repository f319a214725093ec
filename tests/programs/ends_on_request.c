// Keeps 100 blocks of 10 bytes in a span, says "ready", and reads to the end of its input. It exits
// with status 7 on SIGUSR1, and otherwise with its first argument.
#include "testing.h"

#include <signal.h>

static void leave(int number) {
    (void)number;
    _exit(7);
}

int main(int argc, char **argv) {
    signal(SIGUSR1, leave);
    churn("earlier", 100000, 8); // several chunks' worth
    spantrace_begin("work");
    for (int i = 0; i < 100; i++)
        keep(malloc(10));
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    spantrace_end();
    return argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}
