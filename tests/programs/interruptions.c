// Signals in the middle of hooks. The timed scenarios need bump_allocator.c.
#include "testing.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

// The allocator reuses nothing, and more blocks would earn a warning about resident size.
enum { MOST_BLOCKS = 400000 };

static volatile sig_atomic_t signals;
static sigjmp_buf landing;

static void handle(int number, void (*handler)(int), int flags) {
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
          0);
}

static void set_timer(long interval_us) {
    struct timeval interval = {.tv_usec = interval_us};
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL) == 0);
}

static void allocate_in_handler(int number) {
    (void)number;
    free(keep(malloc(7)));
    signals++;
}

// Prints how many blocks of 16 bytes the loop took, and how many of 7 bytes the handler.
static void handler_allocates(void) {
    long blocks = 0;
    handle(SIGALRM, allocate_in_handler, 0);
    spantrace_begin("work");
    set_timer(200);
    for (; signals < 300 && blocks < MOST_BLOCKS; blocks++)
        free(keep(malloc(16)));
    signal(SIGALRM, SIG_IGN);
    spantrace_end();
    printf("%ld %d\n", blocks, signals);
}

static void jump_out(int number) {
    signals++;
    siglongjmp(landing, number);
}

// Prints how many allocations returned, and how many were interrupted at most.
static void handler_jumps(void) {
    static volatile long blocks;
    handle(SIGALRM, jump_out, 0);
    spantrace_begin("work");
    if (!sigsetjmp(landing, 1))
        set_timer(200);
    for (; signals < 200 && blocks < MOST_BLOCKS; blocks++)
        free(keep(malloc(16)));
    signal(SIGALRM, SIG_IGN);
    spantrace_end();
    churn("after", 100000, 10);
    printf("%ld %d\n", blocks, signals);
}

static volatile sig_atomic_t in_child;

static void fork_in_handler(int number) {
    (void)number;
    pid_t child = fork();
    in_child = child == 0;
    if (child)
        expect_success(child);
    signals++;
}

// Each child finishes the hook that the signal interrupted. Prints the parent's count of spans.
static void handler_forks(void) {
    long spans = 0;
    handle(SIGALRM, fork_in_handler, 0);
    for (int round = 0; round < 50; round++) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL) == 0);
        for (; signals == round; spans++) {
            spantrace_begin("work");
            spantrace_end();
        }
        if (in_child) {
            churn("child", 10, 10);
            _exit(0);
        }
    }
    printf("%ld\n", spans);
}

NOINLINE static void fill_buffers(int number) {
    (void)number;
    churn("work", 100000, 10);
    keep(NULL);
}

// The stack has 8 KiB beyond the kernel's frame, and a guard page below it.
static void alternate_stack(void) {
    size_t page = (size_t)getpagesize(), size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 8192;
    char *area =
        mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED && mprotect(area, page, PROT_NONE) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = area + page, .ss_size = size}, NULL) == 0);
    handle(SIGUSR1, fill_buffers, SA_ONSTACK);
    raise(SIGUSR1);
}

int main(int argc, char **argv) {
    SCENARIO(handler_allocates);
    SCENARIO(handler_jumps);
    SCENARIO(handler_forks);
    SCENARIO(alternate_stack);
    return 2;
}
