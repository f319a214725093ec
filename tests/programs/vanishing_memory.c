// Takes memory away that an earlier stack walk has read, by the call that the second argument
// names, and allocates from the same place again. Each round allocates 10 bytes in the span "work".
#include "bare_call.h"
#include "other_stack.h"

#include <errno.h>
#include <link.h>
#include <stdint.h>

enum { PAGE_BYTES = 4096, STACK_BYTES = 1 << 16, ROUNDS = 3 };

static const char *how;

static void take_away(void *start, size_t size) {
    if (strcmp(how, "munmap") == 0)
        CHECK(munmap(start, size) == 0);
    else if (strcmp(how, "mprotect") == 0)
        CHECK(mprotect(start, size, PROT_NONE) == 0);
    else if (strcmp(how, "syscall") == 0)
        CHECK(syscall(SYS_mprotect, start, size, PROT_NONE) == 0);
    else if (strcmp(how, "mmap") == 0)
        CHECK(mmap(start, size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
              start);
    else
        CHECK(bare_call(SYS_munmap, (long)start, (long)size, 0) == 0);
}

static void give_back(void *start, size_t size, int protection) {
    CHECK(mprotect(start, size, protection) == 0);
}

static void allocate(void) {
    churn("work", ROUNDS, 10);
}

static char *neighbour;

static void allocate_twice_beside(char *stacks) {
    neighbour = stacks + STACK_BYTES;
    call_on_stack(neighbour, allocate);
    take_away(neighbour, STACK_BYTES);
    call_on_stack(neighbour, allocate);
}

static void empty_neighbour(void) {
    allocate_twice_beside(map_pages(2 * STACK_BYTES));
}

// Wherever the walk lands in the neighbour, it finds a true return address.
NOINLINE static void plausible_neighbour(void) {
    char *stacks = map_pages(2 * STACK_BYTES);
    for (void **word = (void **)(stacks + STACK_BYTES); (char *)word < stacks + STACK_BYTES + 256;)
        *word++ = __builtin_return_address(0);
    allocate_twice_beside(stacks);
}

static void *beside_thread_stack(void *stacks) {
    allocate_twice_beside(stacks);
    return NULL;
}

// No guard page says where the thread's own stack ends and the fibers' begin.
static void below_unguarded_thread(void) {
    char *stacks = map_pages(4 * STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks + 2 * STACK_BYTES, 2 * STACK_BYTES);
    CHECK(pthread_create(&thread, &attributes, beside_thread_stack, stacks) == 0);
    join_thread(thread);
}

static void *flicker(void *unused) {
    for (;;) {
        bare_call(SYS_mprotect, (long)neighbour, STACK_BYTES, PROT_NONE);
        bare_call(SYS_mprotect, (long)neighbour, STACK_BYTES, PROT_READ);
    }
    return unused;
}

static void flickering_neighbour(void) {
    neighbour = map_pages(2 * STACK_BYTES) + STACK_BYTES;
    start_thread(flicker, NULL);
    for (int i = 0; i < 10000; i++)
        call_on_stack(neighbour, allocate);
}

NOINLINE static void protect_callers(char *callers) {
    char distance[2 * PAGE_BYTES];
    keep(distance);
    for (int protects = 0; protects < 2; protects++) {
        if (protects)
            take_away(callers, 2 * PAGE_BYTES);
        allocate();
    }
    give_back(callers, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE);
}

NOINLINE static void own_callers_below(void) {
    protect_callers((char *)((uintptr_t)__builtin_frame_address(0) & -PAGE_BYTES));
    keep(NULL);
}

// The frames of the thread's own callers, while it has no use for them.
NOINLINE static void own_callers(void) {
    char distance[3 * PAGE_BYTES];
    keep(distance);
    own_callers_below();
    keep(NULL);
}

static int find_tables(struct dl_phdr_info *module, size_t size, void *tables) {
    (void)size;
    for (int i = 0; strstr(module->dlpi_name, "libc.so") && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            *(uintptr_t *)tables = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    return 0;
}

static int compare_and_allocate(const void *left, const void *right) {
    allocate();
    return left < right;
}

// The C library's unwind tables, before a stack passes through a new function of it.
static void unwind_tables(void) {
    uintptr_t tables = 0;
    dl_iterate_phdr(find_tables, &tables);
    allocate();
    take_away((void *)((tables + PAGE_BYTES) & -PAGE_BYTES), 16 * PAGE_BYTES);
    char pair[2];
    qsort(pair, 2, 1, compare_and_allocate);
}

// The kernel answers these with EFAULT.
static void bad_pointers(void) {
    char *page = map_pages(2 * PAGE_BYTES);
    char *const *bad = keep(page + PAGE_BYTES);
    char *const arguments[] = {"true", NULL};
    memset(page, 'x', PAGE_BYTES);
    take_away(page + PAGE_BYTES, PAGE_BYTES);
    allocate();
    CHECK(execve(page + PAGE_BYTES - 16, arguments, arguments) < 0 && errno == EFAULT);
    CHECK(execve("/bin/true", arguments, bad) < 0 && errno == EFAULT);
    CHECK(execve("/bin/true", arguments, (char *[]){page, NULL}) < 0 && errno == EFAULT);
    allocate();
}

// With one thread, a program may count on a hole staying empty.
static void fills_its_hole(void) {
    enum { HOLE_BYTES = 64 << 20 };
    char *hole = map_pages(HOLE_BYTES);
    CHECK(munmap(hole, HOLE_BYTES) == 0);
    allocate();
    take_away(hole, HOLE_BYTES);
    allocate();
}

// As stress testers do: every file that it does not know.
static void unmaps_strange_files(void) {
    allocate();
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[1024];
    uintptr_t start, end;
    while (fgets(line, sizeof line, maps))
        if ((strstr(line, ".pending") || strstr(line, "libspantrace")) &&
            sscanf(line, "%lx-%lx", &start, &end) == 2)
            munmap((void *)start, PAGE_BYTES);
    allocate();
}

int main(int argc, char **argv) {
    how = argv[argc - 1];
    SCENARIO(empty_neighbour);
    SCENARIO(plausible_neighbour);
    SCENARIO(below_unguarded_thread);
    SCENARIO(flickering_neighbour);
    SCENARIO(own_callers);
    SCENARIO(unwind_tables);
    SCENARIO(bad_pointers);
    SCENARIO(fills_its_hole);
    SCENARIO(unmaps_strange_files);
    return 2;
}
