// The kernel rounds a length up to whole pages, so nothing of these mappings is left.
#include "testing.h"

#include <sys/mman.h>

int main(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    CHECK(munmap(mmap(NULL, 2 * page, protection, flags, -1, 0), page + 1) == 0);
    void *replaced = mmap(NULL, 2 * page, protection, flags, -1, 0);
    CHECK(mmap(replaced, page + 1, PROT_NONE, flags | MAP_FIXED, -1, 0) == replaced);
    void *moved = mremap(mmap(NULL, 2 * page, protection, flags, -1, 0), page + 1, 1, 0);
    CHECK(munmap(moved, 1) == 0);
    return 0;
}
