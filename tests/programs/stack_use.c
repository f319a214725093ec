// Prints how many bytes of stack each kind of call has used. Each runs on a new thread, so that it
// includes the thread's first event, and often enough to fill buffers and tables.
// Link with -z now: the loader's lazy binding needs kilobytes by itself.
#include "other_stack.h"

enum { STACK_BYTES = 1 << 16, PAINT = 0xa5, ROUNDS = 20000 };

static void allocations(void) {
    for (int i = 0; i < ROUNDS; i++)
        free(realloc(keep(calloc(1, 10)), 20 + i % 5000));
    free(keep(aligned_alloc(64, 64)));
    free(keep(strdup("text")));
}

static void mappings(void) {
    for (int i = 0; i < 500; i++) {
        char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        mprotect(pages, 4096, PROT_NONE);
        munmap(mremap(pages + 4096, 4096, 8192, MREMAP_MAYMOVE), 8192);
        munmap(pages, 4096);
    }
}

static void spans(void) {
    static char name[] = "aaaa";
    for (int i = 0; i < (getenv("SPANTRACE_METRICS") ? 1000 : ROUNDS); i++) {
        name[i % 4] = (char)('a' + i % 23);
        spantrace_begin(name);
        spantrace_label(name);
        spantrace_count(name, 1);
        spantrace_mark(name);
        spantrace_pool_alloc("pool", name, 1);
        spantrace_pool_free("pool", name);
        spantrace_enter(spantrace_current());
        spantrace_exit();
        spantrace_task task = spantrace_task_open(name, SPANTRACE_HERE);
        spantrace_task_label(task, name);
        spantrace_task_enter(task);
        spantrace_task_leave(task);
        spantrace_task_close(task);
        spantrace_end();
    }
}

static void descriptors(void) {
    for (int fd = 1000; fd < 1030; fd++) {
        dup2(STDIN_FILENO, fd);
        close(fd);
    }
}

static void processes(void) {
    execl("/nowhere", "nowhere", NULL);
    pid_t child = fork();
    if (child == 0) {
        free(keep(malloc(1)));
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void *measure(void *work) {
    char *stack = map_pages(STACK_BYTES);
    memset(stack, PAINT, STACK_BYTES);
    call_on_stack(stack + STACK_BYTES - 256, work);
    size_t unused = 0;
    while ((unsigned char)stack[unused] == PAINT)
        unused++;
    return (void *)(STACK_BYTES - 256 - unused);
}

#define MEASURE(work)                                                                              \
    CHECK(pthread_join(start_thread(measure, work), &used) == 0);                                  \
    printf("%s %zu\n", #work, (size_t)used)

int main(void) {
    void *used = NULL;
    MEASURE(allocations);
    MEASURE(mappings);
    MEASURE(spans);
    MEASURE(descriptors);
    MEASURE(processes);
    return 0;
}
