// Loaded into attached_host.c: one block of 555 bytes, and one mapping.
#include "testing.h"

#include <sys/mman.h>

void plug_in_work(void) {
    free(keep(malloc(555)));
    munmap(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192);
}
