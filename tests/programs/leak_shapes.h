// What the programs with planted leaks share. A comment "PLANTED scenario verdict" marks each line
// that should be accused; every other line is healthy. Of two verdicts, as in "growing/leaked", the
// second is the one without a scan.
#ifndef TESTS_PROGRAMS_LEAK_SHAPES_H
#define TESTS_PROGRAMS_LEAK_SHAPES_H

#include "testing.h"

#include <signal.h>
#include <stdint.h>
#include <time.h>

enum { REQUESTS = 20000 };

struct node {
    struct node *next;
    char payload[56];
};

static inline uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

// The healthy part of a request.
static inline void work(int blocks) {
    for (int i = 0; i < blocks; i++)
        free(keep(malloc(32 + next_random() % 2000)));
}

// Keeps a block reachable until the end.
static inline void *hold(void *block) {
    static void *volatile held[2000];
    static int count;
    return held[count++] = block;
}

static inline void push(struct node **list, struct node *node) {
    node->next = *list;
    *list = node;
}

static inline void free_list(struct node **list) {
    while (*list) {
        struct node *next = (*list)->next;
        free(*list);
        *list = next;
    }
}

#endif
