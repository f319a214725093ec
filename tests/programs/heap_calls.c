// Every C allocation call, and the edges of each, in a span of its own.
#include "testing.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>

static void *aligned(void *block, size_t alignment) {
    CHECK(block && (uintptr_t)block % alignment == 0);
    return keep(block);
}

static void *by_posix_memalign(size_t alignment, size_t size) {
    void *block = NULL;
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

#define IN_SPAN(name, statement)                                                                   \
    do {                                                                                           \
        SPANTRACE_SCOPE(name);                                                                     \
        statement;                                                                                 \
    } while (0)

static void forms(void) {
    IN_SPAN("malloc", free(keep(malloc(101))));
    IN_SPAN("calloc", free(keep(calloc(2, 51))));
    IN_SPAN("realloc", free(keep(realloc(NULL, 103))));
    IN_SPAN("reallocarray", free(keep(reallocarray(NULL, 4, 26))));
    IN_SPAN("posix_memalign", free(aligned(by_posix_memalign(64, 105), 64)));
    IN_SPAN("aligned_alloc", free(aligned(aligned_alloc(128, 256), 128)));
    IN_SPAN("memalign", free(aligned(memalign(256, 107), 256)));
    IN_SPAN("valloc", free(aligned(valloc(108), 4096)));
    IN_SPAN("strdup", free(keep(strdup("nine byte"))));
}

// Apart, because valgrind and jemalloc have no pvalloc.
static void whole_pages(void) {
    IN_SPAN("pvalloc", free(aligned(pvalloc(109), 4096)));
}

static void fail_to_grow(size_t size) {
    void *block = keep(malloc(30));
    CHECK(!realloc(block, size) && errno == ENOMEM);
    CHECK(!reallocarray(block, size, 16));
}

static void edges(void) {
    volatile size_t huge = SIZE_MAX / 4;
    IN_SPAN("malloc zero", keep(malloc(0)));
    IN_SPAN("free null", free(keep(NULL)));
    IN_SPAN("realloc to zero", CHECK(!realloc(keep(malloc(20)), 0)));
    IN_SPAN("realloc in place", keep(realloc(keep(malloc(100)), 90)));
    IN_SPAN("realloc moves", keep(realloc(keep(malloc(10)), 1000000)));
    IN_SPAN("realloc fails", fail_to_grow(huge));
    IN_SPAN("calloc overflows", CHECK(!calloc(huge, 16) && errno == ENOMEM));
    IN_SPAN("malloc fails", CHECK(!malloc(huge) && errno == ENOMEM));
    IN_SPAN("bad alignment", CHECK(!by_posix_memalign(3, 10)));
}

// Enough calls to fill the buffer many times, so errno also survives the writes.
static void keeps_errno(void) {
    for (int i = 0; i < 200000; i++) {
        errno = EDOM;
        SPANTRACE_SCOPE("errno");
        spantrace_count("calls", 1);
        free(keep(malloc(24)));
        CHECK(errno == EDOM);
    }
}

int main(int argc, char **argv) {
    SCENARIO(forms);
    SCENARIO(whole_pages);
    SCENARIO(edges);
    SCENARIO(keeps_errno);
    return 2;
}
