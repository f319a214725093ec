// A program to attach to. It does what each line of its input says, and answers with a line. Its
// threads, and its pointer to free, are from before any attach.
//   attached_host serves | churns THREADS | churns_alone | is_child | waits_for_signal |
//   is_filtered
#include "testing.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>

enum { THREADS = 3, OLD_BLOCKS = 1000, ROUNDS = 5000, LOST_BLOCKS = 50 };

static char **arguments;
static pthread_barrier_t barrier;
static void (*volatile job)(void);
static void (**saved_free)(void *);
static void *old_blocks[OLD_BLOCKS];

// 4 allocations of 1,000 bytes together.
// Aligned as -O2 would: a patch across two 16-byte lines is not taken back.
__attribute__((aligned(16))) NOINLINE void counted(void) {
    void *block = malloc(100), *aligned = NULL;
    block = realloc(block, 200);
    CHECK(posix_memalign(&aligned, 64, 300) == 0);
    (*saved_free)(keep(calloc(4, 100)));
    (*saved_free)(block);
    free(aligned);
}

static void count(void) {
    for (int i = 0; i < ROUNDS; i++)
        counted();
}

NOINLINE void burn(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 1000000; i++) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < 200);
}

static void *work(void *unused) {
    for (;;) {
        pthread_barrier_wait(&barrier);
        job();
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void on_threads(void (*given)(void)) {
    job = given;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

static NOINLINE void lose(void) {
    for (int i = 0; i < LOST_BLOCKS; i++)
        keep(malloc(7777)); // line: leak
}

static void is_child(void) {
    counted();
}

static void start_children(void) {
    char *words[] = {arguments[0], "is_child", NULL}, *no_variables[] = {NULL}, command[4200];
    pid_t child = fork();
    if (child == 0) {
        counted();
        _exit(0);
    }
    expect_success(child);
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, no_variables) == 0);
    expect_success(child);
    if ((child = fork()) == 0)
        execl(words[0], words[0], words[1], NULL);
    expect_success(child);
    snprintf(command, sizeof command, "exec %s is_child", words[0]);
    CHECK(system(command) == 0); // NOLINT(cert-env33-c): it is to be followed
}

static void use_plug_in(const char *path) {
    void *module = dlopen(path, RTLD_LAZY);
    CHECK(module);
    ((void (*)(void))dlsym(module, "plug_in_work"))();
    dlclose(module);
}

// What an attach must leave as it was.
static void print_state(void) {
    long variables = 0;
    while (environ[variables])
        variables++;
    printf("%lx %lx %ld", *(unsigned long *)dlsym(RTLD_NEXT, "malloc"), *(unsigned long *)counted,
           variables);
}

static void obey(char *line) {
    line[strcspn(line, "\n")] = '\0';
    if (strcmp(line, "count") == 0) {
        for (int i = 0; i < OLD_BLOCKS; i++) {
            free(old_blocks[i]);
            old_blocks[i] = NULL;
        }
        on_threads(count);
    } else if (strcmp(line, "once") == 0) {
        free(keep(malloc(1)));
    } else if (strcmp(line, "burn") == 0) {
        on_threads(burn);
    } else if (strcmp(line, "lose") == 0) {
        lose();
        wipe_stack();
    } else if (strcmp(line, "spans") == 0) {
        churn("request", 10, 10);
    } else if (strcmp(line, "children") == 0) {
        start_children();
    } else if (strcmp(line, "state") == 0) {
        print_state();
    } else if (line[0] == '/') {
        use_plug_in(line);
    }
}

static void serves(void) {
    char line[4200];
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        start_thread(work, NULL);
    for (int i = 0; i < OLD_BLOCKS; i++)
        old_blocks[i] = malloc(50);
    static char input[BUFSIZ];
    setvbuf(stdin, input, _IOLBF, sizeof input);
    line[0] = '\0';
    do {
        obey(line);
        puts("");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
}

static atomic_bool is_over;

// Its sums are in vector registers, and errno must keep its value.
static void *churn_and_check(void *unused) {
    enum { SLOTS = 64 };
    long *blocks[SLOTS] = {0};
    double sum = 0;
    long round = 0;
    for (; !is_over; round++) {
        long **slot = &blocks[round * 7 % SLOTS];
        CHECK(!*slot || **slot == round - SLOTS);
        free(*slot);
        *slot = malloc(16 + (size_t)round % 500);
        **slot = round;
        *(volatile int *)&errno = 77;
        for (int i = 0; i < 16; i++)
            sum += 0.5;
        CHECK(*(volatile int *)&errno == 77);
    }
    CHECK(sum == 8.0 * (double)round);
    return unused;
}

// Echoes its input, until that ends.
static void churns(void) {
    pthread_t threads[64];
    long thread_count = strtol(arguments[2], NULL, 10);
    for (long i = 0; i < thread_count; i++)
        threads[i] = start_thread(churn_and_check, NULL);
    puts("");
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
        CHECK(write(STDOUT_FILENO, &byte, 1) == 1);
    is_over = true;
    for (long i = 0; i < thread_count; i++)
        join_thread(threads[i]);
}

static void end_churning(int number) {
    (void)number;
    is_over = true;
}

// One thread, which never waits in a call.
static void churns_alone(void) {
    signal(SIGUSR1, end_churning);
    puts("");
    fflush(stdout);
    churn_and_check(NULL);
}

// As nginx's workers do: only the signal's EINTR ends the wait, and nothing else may.
static void waits_for_signal(void) {
    int poller = epoll_create1(0);
    signal(SIGUSR1, end_churning);
    puts("");
    fflush(stdout);
    CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, -1) < 0 && is_over);
}

static void is_filtered(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
    serves();
}

int main(int argc, char **argv) {
    arguments = argv;
    saved_free = malloc(sizeof *saved_free);
    *saved_free = free;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    SCENARIO(serves);
    SCENARIO(churns);
    SCENARIO(churns_alone);
    SCENARIO(is_child);
    SCENARIO(waits_for_signal);
    SCENARIO(is_filtered);
    return 2;
}
