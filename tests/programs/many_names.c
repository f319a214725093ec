// many_names COUNT: opens so many spans, each with a name of its own, twice. Each time a span
// allocates 16 bytes and frees them. Then it opens "outer > inner" once.
#include "testing.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    long count = strtol(argv[1], NULL, 10);
    for (long i = 0; i < 2 * count; i++) {
        char name[32];
        snprintf(name, sizeof name, "request %ld", i % count);
        SPANTRACE_SCOPE(name);
        free(keep(malloc(16)));
    }
    SPANTRACE_SCOPE("outer");
    SPANTRACE_SCOPE("inner");
    return 0;
}
