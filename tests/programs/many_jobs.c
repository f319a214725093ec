// many_jobs GREATEST plain|spans: holds 1,000,000 bytes while it starts 16 jobs, one after another.
// Each job allocates and frees 40,000 blocks of 24 bytes, maps 8,192 bytes, and loses its number
// times 100 bytes. Each holds 2,000,000 bytes for a moment, but the job GREATEST holds 3,000,000
// and then forks a child that frees them. With "spans", the last job has one.
#include "testing.h"

#include <spawn.h>
#include <sys/mman.h>

enum { JOBS = 16 };

static NOINLINE void *hold_throughout(void) {
    return keep(malloc(1000000));
}

static NOINLINE void *hold_much(void) {
    return keep(malloc(2000000));
}

static NOINLINE void *hold_most(void) {
    return keep(malloc(3000000));
}

static NOINLINE void lose(size_t size) {
    keep(malloc(size));
}

static NOINLINE void work(void) {
    for (int i = 0; i < 40000; i++)
        free(keep(malloc(24)));
}

static void do_job(long number, long greatest) {
    work();
    CHECK(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    void *block = number == greatest ? hold_most() : hold_much();
    pid_t child = number == greatest ? fork() : -1;
    if (child > 0)
        expect_success(child);
    free(block);
    if (child == 0)
        _exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc >= 3);
    if (argc > 3) {
        long number = strtol(argv[3], NULL, 10);
        do_job(number, strtol(argv[1], NULL, 10));
        if (strcmp(argv[2], "spans") == 0 && number == JOBS)
            churn("span", 1, 8);
        lose(100 * (size_t)number);
        wipe_stack();
        return 0;
    }
    void *held = hold_throughout();
    for (int number = 1; number <= JOBS; number++) {
        char text[16];
        snprintf(text, sizeof text, "%d", number);
        pid_t child = 0;
        CHECK(posix_spawn(&child, argv[0], NULL, NULL,
                          (char *[]){argv[0], argv[1], argv[2], text, NULL}, environ) == 0);
        expect_success(child);
    }
    free(held);
    return 0;
}
