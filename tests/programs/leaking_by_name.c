// Leaks 20 blocks of a million bytes through the function ALLOCATE, as a program or as a plug-in.
#include "testing.h"

void *ALLOCATE(size_t size, int flags);

void run(void);
void run(void) {
    SPANTRACE_SCOPE("work");
    for (int i = 0; i < 20; i++)
        CHECK(keep(ALLOCATE(1000000, 0)));
}

int main(void) {
    run();
    return 0;
}
