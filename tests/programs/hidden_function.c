// Once stripped, with -rdynamic, only `exported` and `main` keep their names. `hidden` comes right
// after `exported`, and allocates from two places.
#include "testing.h"

static void hidden(void);
void exported(void);

NOINLINE void exported(void) {
    hidden();
    keep(NULL);
}

static NOINLINE void hidden(void) {
    free(keep(malloc(1000)));
    free(keep(malloc(1)));
}

int main(void) {
    exported();
    return 0;
}
