// A library to preload after the tracer: its constructor runs before the tracer's, and its
// destructor after. Its dlsym allocates, as that of some C libraries does.
#include "testing.h"

#include <dlfcn.h>

static char *from_dlsym[2];
static char *from_constructor;

// Needs -O2: only a tail call leaves RTLD_NEXT relative to the caller.
void *dlsym(void *restrict library, const char *restrict name) {
    for (int i = 0; i < 2 && !from_dlsym[1]; i++) {
        from_dlsym[i] = calloc(1, 32);
        CHECK(from_dlsym[i] && from_dlsym[i][31] == 0);
        strcpy(from_dlsym[i], "kept");
    }
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return real(library, name);
}

__attribute__((constructor)) static void allocate_early(void) {
    from_constructor = malloc(5000);
    CHECK(dlsym(RTLD_DEFAULT, "malloc"));
}

__attribute__((destructor)) static void free_late(void) {
    CHECK(from_dlsym[1]);
    free(from_dlsym[0]);
    char *moved = realloc(from_dlsym[1], 3000);
    CHECK(moved && strcmp(moved, "kept") == 0);
    free(moved);
    free(from_constructor);
}
