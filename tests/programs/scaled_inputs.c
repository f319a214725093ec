// Inputs that grow in two directions at once: `scaled_inputs SHAPE N` writes a trace whose size is
// in proportion to N, so the work of reading it must be too.
#include "spantrace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPANS_PER_FORK = 20, BLOCKS_PER_FORK = 200, BLOCK_BYTES = 24 };

static void *volatile kept;

static void begin_numbered(long number) {
    char name[32];
    snprintf(name, sizeof name, "s%ld", number);
    spantrace_begin(name);
}

static void wait_for_children(void) {
    for (int status; wait(&status) > 0;)
        if (status != 0)
            exit(1);
}

// Each child keeps one block in the innermost span, and one in the span around that.
static void forks_in_spans(long forks) {
    for (long i = 0; i < forks * SPANS_PER_FORK; i++)
        begin_numbered(i);
    for (long i = 0; i < forks; i++) {
        if (fork() == 0) {
            kept = malloc(BLOCK_BYTES);
            spantrace_end();
            kept = malloc(BLOCK_BYTES);
            exit(0);
        }
        wait_for_children();
    }
    for (long i = 0; i < forks * SPANS_PER_FORK; i++)
        spantrace_end();
}

static void allocate_share(void **blocks, long share) {
    for (long i = 0; i < BLOCKS_PER_FORK; i++)
        blocks[share * BLOCKS_PER_FORK + i] = malloc(BLOCK_BYTES);
}

static void free_share(void **blocks, long share) {
    SPANTRACE_SCOPE("free");
    for (long i = 0; i < BLOCKS_PER_FORK; i++)
        free(blocks[share * BLOCKS_PER_FORK + i]);
}

static void become_child(void) {
    if (fork() != 0) {
        wait_for_children();
        exit(0);
    }
}

// The first process allocates, and each generation frees a share.
static void generations_free(long generations) {
    void **blocks = kept = calloc(generations * BLOCKS_PER_FORK, sizeof *blocks);
    for (long i = 0; i < generations; i++)
        allocate_share(blocks, i);
    for (long i = 0; i < generations; i++) {
        become_child();
        free_share(blocks, i);
    }
}

// Each generation allocates a share, and the last process frees them all.
static void generations_allocate(long generations) {
    void **blocks = kept = calloc(generations * BLOCKS_PER_FORK, sizeof *blocks);
    for (long i = 0; i < generations; i++) {
        allocate_share(blocks, i);
        become_child();
    }
    for (long i = 0; i < generations; i++)
        free_share(blocks, i);
}

// The children stay until the last is born. Then each frees its share, which the parent has long
// freed, and whose addresses it has used again for every later child.
static void waiting_children(long children) {
    void *blocks[BLOCKS_PER_FORK];
    int ends[2];
    if (pipe(ends) != 0)
        exit(1);
    for (long i = 0; i < children; i++) {
        allocate_share(blocks, 0);
        if (fork() == 0) {
            close(ends[1]);
            int status = (int)read(ends[0], (char[1]){0}, 1);
            free_share(blocks, 0);
            exit(status);
        }
        for (long j = 0; j < BLOCKS_PER_FORK; j++)
            free(blocks[j]);
    }
    close(ends[1]);
    wait_for_children();
}

static void names(long count) {
    for (long i = 0; i < count; i++) {
        begin_numbered(i);
        kept = malloc(BLOCK_BYTES);
        free(kept);
        spantrace_end();
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(long count);
    } shapes[] = {{"forks_in_spans", forks_in_spans},
                  {"generations_free", generations_free},
                  {"generations_allocate", generations_allocate},
                  {"waiting_children", waiting_children},
                  {"names", names}};
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
