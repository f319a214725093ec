// Scenarios for scans. Each loses just the blocks that its comment says.
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { PAGE_BYTES = 4096, THREADS = 3, JUGGLED = 50 };

static void *volatile globals[20000];

static NOINLINE void lose(size_t size) {
    void *volatile copies[40]; // left on the stack, where the frames of exit come to lie
    void *block = calloc(1, size);
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        copies[i] = block;
}

static void **map_page(int flags, int file) {
    void **page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(page != MAP_FAILED);
    return page;
}

// 100 bytes
static void litter(void) {
    lose(100);
}

// 24 bytes twice: a free chunk's header and the top chunk's overlap their last words
static void before_free_chunks(void) {
    lose(24);
    void *freed = keep(malloc(5000));
    lose(24);
    free(freed);
}

// 1 MiB, which leads to 100 bytes. Another of each is held.
static void mapped_chunks(void) {
    for (int i = 0; i < 2; i++) {
        void **large = keep(calloc(1, 1 << 20));
        large[(1 << 20) / sizeof *large - 1] = calloc(1, 100);
        globals[0] = &large[99999];
    }
}

// 0 bytes, and 16 to whose end a variable points
static void edges(void) {
    globals[0] = malloc(0);
    lose(0);
    char *block = calloc(1, 16);
    globals[1] = block + 16;
}

static NOINLINE void exit_holding(void *in_register) {
    void *volatile on_stack = malloc(10);
    void (*volatile leave)(int) = exit; // not known to be the end, so both are kept for later
    leave(0);
    free(in_register);
    free(on_stack);
}

// nothing
static void held_by_caller(void) {
    exit_holding(malloc(20));
}

// nothing
static void odd_roots(void) {
    void **sealed = map_page(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    *sealed = malloc(1);
    CHECK(mprotect(sealed, PAGE_BYTES, PROT_READ) == 0);
    *map_page(MAP_SHARED | MAP_ANONYMOUS, -1) = malloc(2);
    int file = memfd_create("file", 0);
    CHECK(ftruncate(file, PAGE_BYTES) == 0);
    *map_page(MAP_PRIVATE, file) = malloc(3);
    *(void **)sbrk(PAGE_BYTES) = malloc(4);
    pthread_key_t key;
    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, malloc(5)) == 0);
    CHECK(putenv(strdup("SPANTRACE_SESSION=replaced")) == 0);
}

// nothing
static void past_the_asked_size(void) {
    void **table = globals[0] = malloc(1);
    table[malloc_usable_size(table) / sizeof *table - 1] = malloc(10);
}

// 30 bytes
static void held_from_a_pause(void) {
    spantrace_pause();
    void **unseen = globals[0] = calloc(1, 200);
    spantrace_resume();
    unseen[24] = malloc(10);
    lose(30);
}

// 40 bytes
static void unreadable_mappings(void) {
    int file = memfd_create("file", 0);
    CHECK(ftruncate(file, PAGE_BYTES) == 0);
    *map_page(MAP_SHARED, file) = *map_page(MAP_PRIVATE, file) = &file;
    CHECK(ftruncate(file, 0) == 0);
    void *block = globals[0] = aligned_alloc(PAGE_BYTES, PAGE_BYTES);
    CHECK(mprotect(block, PAGE_BYTES, PROT_NONE) == 0);
    lose(40);
}

static NOINLINE uintptr_t disguise(void) {
    void **parent = malloc(sizeof *parent);
    *parent = calloc(1, 10);
    return ~(uintptr_t)parent;
}

// 50 bytes. The disguised block is freed later, so what it led to was held at the scan.
static void scanned_then_killed(void) {
    volatile uintptr_t disguised = disguise();
    lose(50);
    wipe_stack();
    spantrace_scan();
    free((void *)~disguised);
    lose(60); // after the scan
    raise(SIGKILL);
}

// 70 bytes, in the child. There only a block of the parent's holds another.
static void forked(void) {
    void **inherited = globals[0] = calloc(1, 16), **given_up = globals[1] = calloc(1, 64);
    pid_t child = fork();
    if (child == 0) {
        inherited[1] = malloc(10);
        given_up[5] = calloc(1, 70);
        free(given_up);
        exit(0);
    }
    expect_success(child);
}

static pthread_barrier_t under_way;

// Its blocks are at times only in a register, or in the middle of a realloc.
static void *juggle(void *slot) {
    void ***table = slot;
    *table = calloc(JUGGLED, sizeof **table);
    for (int i = 0; i < JUGGLED; i++)
        (*table)[i] = malloc(8);
    pthread_barrier_wait(&under_way);
    for (size_t round = 0;; round++) {
        *table = realloc(*table, JUGGLED * sizeof **table + round % 7 * 3000);
        void *taken = __atomic_exchange_n(&(*table)[round % JUGGLED], NULL, __ATOMIC_RELAXED);
        for (int spin = 0; spin < 100; spin++)
            keep(taken);
        (*table)[round % JUGGLED] = taken;
    }
    return NULL;
}

// 80 bytes in each of ten children
static void busy_threads(void) {
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) {
            CHECK(pthread_barrier_init(&under_way, NULL, THREADS + 1) == 0);
            for (int thread = 0; thread < THREADS; thread++)
                start_thread(juggle, (void *)&globals[thread]);
            pthread_barrier_wait(&under_way);
            lose(80);
            wipe_stack();
            exit(0);
        }
        expect_success(child);
    }
}

static _Atomic int signal_count, waiter_tid;

static void count_signal(int number) {
    (void)number;
    signal_count++;
}

static void *wait_for_input(void *input) {
    int poller = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {0}};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, (int)(intptr_t)input, &event) == 0);
    waiter_tid = (int)syscall(SYS_gettid);
    CHECK(epoll_wait(poller, &event, 1, -1) == 1);
    return NULL;
}

static pthread_t start_waiter(int input) {
    pthread_t waiter = start_thread(wait_for_input, (void *)(intptr_t)input);
    for (char path[64], state[128] = ""; !strstr(state, ") S"); sched_yield()) {
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", waiter_tid);
        int file = open(path, O_RDONLY);
        if (file >= 0)
            CHECK(read(file, state, sizeof state - 1) > 0 && close(file) == 0);
    }
    return waiter;
}

// nothing. The scans must show in no call of the program.
static void waiting_thread(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, count_signal);
    pthread_t waiter = start_waiter(ends[0]);
    for (int i = 0; i < 3; i++) {
        errno = EDOM;
        spantrace_scan();
        CHECK(errno == EDOM);
    }
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD && signal_count == 0);
    CHECK(write(ends[1], "x", 1) == 1);
    join_thread(waiter);
}

static void *scan_often(void *unused) {
    for (int i = 0; i < 5; i++)
        spantrace_scan();
    return unused;
}

static void *outlive_first_thread(void *first) {
    join_thread((pthread_t)first);
    pthread_t other = start_thread(scan_often, NULL);
    scan_often(NULL);
    join_thread(other);
    lose(90);
    wipe_stack();
    exit(0);
}

// 90 bytes
static void first_thread_has_ended(void) {
    start_thread(outlive_first_thread, (void *)pthread_self());
    pthread_exit(NULL);
}

// 100 bytes for each line that it reads, which it answers
static void server(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    start_waiter(ends[0]);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        lose(100);
        wipe_stack();
        CHECK(write(STDOUT_FILENO, "\n", 1) == 1);
    }
}

static void forbid(unsigned call, unsigned action) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0)
        exit(STATUS_UNSUPPORTED);
}

// 100 bytes
static void own_filter(void) {
    lose(100);
    forbid(SYS_process_vm_readv, SECCOMP_RET_KILL);
}

// 100 bytes, with another thread waiting
static void with_thread(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    start_waiter(ends[0]);
    lose(100);
}

// 100 bytes, with many pointers and few events
static void many_pointers(void) {
    char *block = malloc(1 << 16);
    for (unsigned i = 0, seed = 1; i < sizeof globals / sizeof *globals; i++)
        globals[i] = block + rand_r(&seed) % (1 << 16);
    lose(100);
}

// 10,000 blocks of 1,000 bytes, and as many are held by one that is too small to be sampled
static void for_sampling(void) {
    for (int i = 0; i < 10000; i++) {
        void **holder = globals[i] = malloc(sizeof *holder);
        *holder = calloc(1, 1000);
        lose(1000);
    }
}

int main(int argc, char **argv) {
    // under CALL kill|refuse SCENARIO: as a service manager would start it
    if (argc == 5) {
        forbid(strcmp(argv[2], "ptrace") == 0 ? SYS_ptrace : SYS_process_vm_readv,
               strcmp(argv[3], "kill") == 0 ? SECCOMP_RET_KILL : SECCOMP_RET_ERRNO | EPERM);
        execl(argv[0], argv[0], argv[4], NULL);
    }
    if (argc == 3) { // as_child SCENARIO
        pid_t child = fork();
        if (child == 0)
            execl(argv[0], argv[0], argv[2], NULL);
        return expect_success(child), 0;
    }
    SCENARIO(litter);
    SCENARIO(before_free_chunks);
    SCENARIO(mapped_chunks);
    SCENARIO(edges);
    SCENARIO(held_by_caller);
    SCENARIO(odd_roots);
    SCENARIO(past_the_asked_size);
    SCENARIO(held_from_a_pause);
    SCENARIO(unreadable_mappings);
    SCENARIO(scanned_then_killed);
    SCENARIO(forked);
    SCENARIO(busy_threads);
    SCENARIO(waiting_thread);
    SCENARIO(first_thread_has_ended);
    SCENARIO(server);
    SCENARIO(own_filter);
    SCENARIO(with_thread);
    SCENARIO(many_pointers);
    SCENARIO(for_sampling);
    return 2;
}
