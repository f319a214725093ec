// Its constructor and its one export each call a function that only its own symbol table names.
#include "testing.h"

static NOINLINE void spanned_in_plug_in(void) {
    free(keep(malloc(33)));
}

__attribute__((constructor)) static void construct(void) {
    spanned_in_plug_in();
}

void plug_in_work(void) {
    spanned_in_plug_in();
}
