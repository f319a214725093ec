// self_counting FILE: three threads allocate until they are killed, and count the allocations that
// returned in FILE, at 64-byte intervals. Allocation n of a thread has 1 + n % 251 bytes.
#include "testing.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { THREADS = 3 };

static volatile struct { _Alignas(64) uint64_t returned; } * counters;

static void *allocate_for_ever(void *number) {
    size_t index = (size_t)number;
    spantrace_begin((char[]){(char)('0' + index), '\0'});
    for (uint64_t count = 0;; count++) {
        void *block = keep(malloc(1 + count % 251));
        counters[index].returned = count + 1;
        free(block);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    counters = mmap(NULL, THREADS * sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED,
                    open(argv[1], O_RDWR), 0);
    CHECK(counters != MAP_FAILED && write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (size_t i = 1; i < THREADS; i++)
        start_thread(allocate_for_ever, (void *)i);
    allocate_for_ever(0);
}
