// Prints which of the functions that only some systems have it finds, by weak reference and by
// dlsym. It serves as a program, as a library of one and as a plug-in.
#include "testing.h"

#include <dlfcn.h>

#define EACH(DO)                                                                                   \
    DO(mallocx) DO(sdallocx) DO(mi_malloc) DO(tc_malloc) DO(free_sized) DO(reallocf) DO(_Znwm)

#define DECLARE(name) __attribute__((weak)) void optional_##name(void) __asm__(#name);
#define SHOW(name)                                                                                 \
    printf(#name " %d %d\n", keep((void *)optional_##name) != NULL,                                \
           dlsym(RTLD_DEFAULT, #name) != NULL);

EACH(DECLARE)

// The loader runs this before the tracer's constructor, and before any allocation.
__attribute__((constructor)) static void show(void) {
    EACH(SHOW)
}

void run(void);
void run(void) {
    show();
}

int main(void) {
    return 0;
}
