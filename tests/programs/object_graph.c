// object_graph SEED WHERE: builds a random graph of blocks, with cycles and inner pointers, and
// prints what is lost and indirectly lost of it, worked out by brute force. WHERE is the place that
// builds it and is scanned: main, thread or child.
#include "testing.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

enum { BLOCKS = 120, SLOTS = 4, ROOTS_OF_A_KIND = 2, ROOTS = 4 * ROOTS_OF_A_KIND };
// The same for all, so that it does not matter which block of a cycle is the lost one.
enum { BLOCK_BYTES = 56, DISGUISE = 0x55 };

static uintptr_t disguised[BLOCKS];
static bool leads_to[BLOCKS][BLOCKS], is_rooted[BLOCKS];
static unsigned seed;

static char *volatile globals[ROOTS_OF_A_KIND];
static __thread char *volatile thread_locals[ROOTS_OF_A_KIND];
static int root_blocks[ROOTS];
static pthread_barrier_t has_roots;

static int pick(int count) {
    return rand_r(&seed) % count;
}

static char *address_of(int block) {
    return (char *)(disguised[block] ^ (uintptr_t)DISGUISE << 56);
}

static NOINLINE void build(void) {
    SPANTRACE_SCOPE("graph");
    for (int i = 0; i < BLOCKS; i++)
        disguised[i] = (uintptr_t)calloc(1, BLOCK_BYTES) ^ (uintptr_t)DISGUISE << 56;
    int percent_linked = 10 + pick(25);
    for (int from = 0; from < BLOCKS; from++) {
        for (int slot = 0; slot < SLOTS; slot++) {
            // Near neighbours make cycles likely. The last slot is the block's last word.
            int to = pick(4) ? (from + BLOCKS - 3 + pick(7)) % BLOCKS : pick(BLOCKS);
            if (pick(100) >= percent_linked)
                continue;
            ((char **)address_of(from))[2 * slot] =
                address_of(to) + (pick(2) ? pick(BLOCK_BYTES) : 0);
            leads_to[from][to] = true;
        }
    }
    for (int i = 0; i < ROOTS; i++)
        is_rooted[root_blocks[i] = pick(BLOCKS)] = true;
}

static NOINLINE void set_roots(char *volatile *roots, int kind) {
    for (int i = 0; i < ROOTS_OF_A_KIND; i++)
        roots[i] = address_of(root_blocks[kind * ROOTS_OF_A_KIND + i]) + i * (BLOCK_BYTES - 1);
}

static void *hold_on_stack(void *unused) {
    char *volatile locals[ROOTS_OF_A_KIND];
    set_roots(locals, 0);
    pthread_barrier_wait(&has_roots);
    for (;;)
        pause();
    return unused;
}

static void print_answer(void) {
    for (int via = 0; via < BLOCKS; via++)
        for (int from = 0; from < BLOCKS; from++)
            for (int to = 0; to < BLOCKS; to++)
                leads_to[from][to] |= leads_to[from][via] && leads_to[via][to];
    int lost = 0, indirectly_lost = 0;
    for (int block = 0; block < BLOCKS; block++) {
        bool is_held = is_rooted[block], is_led_to = false;
        for (int other = 0; other < BLOCKS; other++) {
            is_held |= is_rooted[other] && leads_to[other][block];
            // In a cycle, the first block stands for the others.
            is_led_to |= leads_to[other][block] && (!leads_to[block][other] || other < block);
        }
        lost += !is_held && !is_led_to;
        indirectly_lost += !is_held && is_led_to;
    }
    dprintf(STDOUT_FILENO, "%d %d %d %d\n", lost, lost * BLOCK_BYTES, indirectly_lost,
            indirectly_lost * BLOCK_BYTES);
}

static void *build_on_thread(void *unused) {
    build();
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    seed = (unsigned)atoi(argv[1]);
    pid_t child = strcmp(argv[2], "child") == 0 ? (free(keep(malloc(1))), fork()) : 0;
    if (child)
        return expect_success(child), 0;
    CHECK(pthread_barrier_init(&has_roots, NULL, 2) == 0);
    if (strcmp(argv[2], "thread") == 0)
        join_thread(start_thread(build_on_thread, NULL));
    else
        build();
    wipe_stack(); // glibc 2.34 copies unset parts of its frames into the new thread's record
    pthread_attr_t other_size; // or it would get the stack of the thread that has ended
    pthread_t holder;
    CHECK(pthread_attr_init(&other_size) == 0 &&
          pthread_attr_setstacksize(&other_size, 256 << 10) == 0 &&
          pthread_create(&holder, &other_size, hold_on_stack, NULL) == 0);
    pthread_barrier_wait(&has_roots);
    set_roots(globals, 1);
    set_roots(thread_locals, 2);
    char **mapping =
        mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    set_roots(mapping + 70000, 3);
    print_answer();
    return 0;
}
