// Three children do the same work, each in a span of its own.
#include "testing.h"

int main(void) {
    for (char name[] = "a"; *name <= 'c'; ++*name) {
        pid_t child = fork();
        if (child == 0) {
            SPANTRACE_SCOPE(name);
            for (int i = 0; i < 20000; i++)
                free(keep(malloc(1 + i % 500)));
            return 0;
        }
        expect_success(child);
    }
    return 0;
}
