// self_counting FILE COUNT: three threads allocate, and count the allocations that returned in
// FILE, at 64-byte intervals. Allocation n of a thread has 1 + n % 251 bytes. When one thread has
// made COUNT, a fourth wakes and sends SIGKILL, which finds each of the three anywhere.
#include "testing.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>

enum { THREADS = 3 };

static volatile struct { _Alignas(64) uint64_t returned; } * counters;

static uint64_t fatal_count;
static sem_t count_reached;

static void *allocate_for_ever(void *number) {
    size_t index = (size_t)number;
    spantrace_begin((char[]){(char)('0' + index), '\0'});
    for (uint64_t count = 0;; count++) {
        void *block = keep(malloc(1 + count % 251));
        counters[index].returned = count + 1;
        free(block);
        if (count + 1 == fatal_count)
            sem_post(&count_reached);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3 && sem_init(&count_reached, 0, 0) == 0);
    fatal_count = strtoull(argv[2], NULL, 10);
    counters = mmap(NULL, THREADS * sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED,
                    open(argv[1], O_RDWR), 0);
    CHECK(counters != MAP_FAILED);
    for (size_t i = 0; i < THREADS; i++)
        start_thread(allocate_for_ever, (void *)i);
    sem_wait(&count_reached);
    raise(SIGKILL);
}
