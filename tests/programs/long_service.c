// A service whose every request is alike, so that any part of its run has known numbers. A request
// is labelled with its number, from 0. It allocates 64 blocks of 32,000 bytes together, frees those
// of the request before, and loses one of 77 bytes.
//   long_service SCENARIO [COUNT]
#include "testing.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/mman.h>

enum { BLOCKS = 64, PAIR_BYTES = 1000, LOST_BYTES = 77, WORKERS = 3, NOBODY = 65534 };

static long count;
static char **arguments;

struct worker {
    void *blocks[BLOCKS];
    unsigned seed;
    long done;
};

static NOINLINE void lose_one(void) {
    keep(malloc(LOST_BYTES)); // line: leak
}

// The sizes are random, so that the trace does not compress to nothing.
static void serve(struct worker *worker) {
    char label[24];
    snprintf(label, sizeof label, "%ld", worker->done);
    spantrace_begin("request");
    spantrace_label(label);
    for (int i = 0; i < BLOCKS; i++)
        free(worker->blocks[i]);
    for (int i = 0; i < BLOCKS; i += 2) {
        size_t size = 200 + (size_t)rand_r(&worker->seed) % 600;
        worker->blocks[i] = malloc(size);
        worker->blocks[i + 1] = malloc(PAIR_BYTES - size);
    }
    lose_one();
    spantrace_end();
    worker->done++;
}

static void serve_until(struct worker *worker, long end) {
    while (worker->done < end)
        serve(worker);
}

static void wait_for_line(void) {
    char line = 0;
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &line, 1) == 1);
}

// Marks "late" 1,000 requests before its end, and "later" 400 before.
static void requests(void) {
    static struct worker worker;
    spantrace_begin("service");
    serve_until(&worker, count - 1000);
    spantrace_mark("late");
    serve_until(&worker, count - 400);
    spantrace_mark("later");
    serve_until(&worker, count);
    spantrace_end();
}

static void with_pauses(void) {
    static struct worker worker;
    spantrace_begin("service");
    for (int part = 1; part <= 2; part++) {
        serve_until(&worker, part * count);
        wait_for_line();
    }
    spantrace_end();
}

// Forks workers that serve for ever, and each now and then a child that ends. The file `progress`
// has a pid and a number of finished requests for each worker.
static void endless(void) {
    int fd = open("progress", O_RDWR | O_CREAT, 0600);
    CHECK(fd >= 0 && ftruncate(fd, sizeof(long[WORKERS][2])) == 0);
    volatile long(*progress)[2] =
        mmap(NULL, sizeof(long[WORKERS][2]), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    spantrace_begin("service");
    for (int i = 0; i < WORKERS; i++) {
        if (fork())
            continue;
        static struct worker worker;
        for (progress[i][0] = getpid();; progress[i][1] = worker.done) {
            serve(&worker);
            pid_t child = worker.done % 2000 ? -1 : fork();
            if (child == 0) {
                churn("child", 10, 10);
                _exit(0);
            }
            if (child > 0)
                expect_success(child);
        }
    }
    pause();
}

static pthread_barrier_t barrier;

static NOINLINE void wake_up(void) {
    keep(malloc(4321));
}

static void *sleep_in_span(void *unused) {
    spantrace_begin("sleeper");
    // Enough names that their table grows.
    for (int i = 0; i < 2000; i++) {
        char name[24];
        snprintf(name, sizeof name, "name %d", i);
        churn(name, 1, 1);
    }
    spantrace_begin("asleep");
    for (volatile int i = 0; i < 2; i++) {
        wake_up();
        pthread_barrier_wait(&barrier);
        if (i == 0)
            pthread_barrier_wait(&barrier);
    }
    spantrace_end();
    spantrace_end();
    return unused;
}

// A thread allocates before all the requests, and once more after them.
static void idle_thread(void) {
    static struct worker worker;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(sleep_in_span, NULL);
    pthread_barrier_wait(&barrier);
    serve_until(&worker, count);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    join_thread(thread);
}

// A task, a span that waits in it, and a handle are from before all the requests.
static void old_work(void) {
    static struct worker worker;
    spantrace_begin("origin");
    spantrace_handle handle = spantrace_current();
    spantrace_end();
    spantrace_task task = spantrace_task_open("connection", SPANTRACE_ROOT);
    spantrace_task_enter(task);
    spantrace_begin("waiting");
    spantrace_task_leave(task);
    serve_until(&worker, count);
    spantrace_mark("late");
    spantrace_task_enter(task);
    free(keep(malloc(11)));
    spantrace_end();
    spantrace_task_leave(task);
    spantrace_task_close(task);
    spantrace_enter(handle);
    free(keep(malloc(22)));
    spantrace_exit();
}

// After the mark, each request replaces an entry of a full cache, or else adds one.
static void fill_cache(int replaces) {
    void **entries = calloc(2 * (size_t)count, sizeof *entries);
    for (long i = 0; i < 2 * count; i++) {
        if (i == count)
            spantrace_mark("late");
        spantrace_begin("request");
        if (replaces && i >= count)
            free(entries[i - count]);
        entries[i] = malloc(500);
        churn("work", 3, 100);
        spantrace_end();
    }
    _exit(keep(entries) == NULL);
}

static void replacing(void) {
    fill_cache(1);
}

static void growing(void) {
    fill_cache(0);
}

// COUNT numbered workers that become nobody, if they can, and one logger.
static void titles(void) {
    for (long i = 0; i <= count; i++) {
        pid_t child = fork();
        if (child == 0) {
            if (i < count && geteuid() == 0)
                CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
            sprintf(arguments[0], i < count ? "app: worker %ld" : "app: logger", i);
            churn("work", 5, 1000);
            _exit(0);
        }
        expect_success(child);
    }
}

int main(int argc, char **argv) {
    arguments = argv;
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    SCENARIO(requests);
    SCENARIO(with_pauses);
    SCENARIO(endless);
    SCENARIO(idle_thread);
    SCENARIO(old_work);
    SCENARIO(replacing);
    SCENARIO(growing);
    SCENARIO(titles);
    return 2;
}
