// `forgetful` keeps its slices. `tidy` frees its own, but comes first and so refills every slab.
#include "testing.h"

void *g_slice_alloc(size_t size);
void g_slice_free1(size_t size, void *slice);
extern const unsigned glib_minor_version;

enum { SLICE_BYTES = 112, FIRST_MINOR_WITHOUT_SLABS = 76 };

static NOINLINE void tidy(void) {
    g_slice_free1(SLICE_BYTES, g_slice_alloc(SLICE_BYTES));
    keep(NULL);
}

static NOINLINE void forgetful(void) {
    keep(g_slice_alloc(SLICE_BYTES));
}

int main(void) {
    for (int i = 0; i < 10000; i++) {
        tidy();
        forgetful();
    }
    puts(glib_minor_version < FIRST_MINOR_WITHOUT_SLABS ? "slabs" : "no slabs");
    return 0;
}
