// Spans whose samples are known by construction, for `stats`.
#include "bare_call.h"
#include "testing.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

enum { PAGE_BYTES = 4096, MILLISECOND_NS = 1000000 };

static long argument;

// Instance i, from 1, allocates i + argument blocks of 10 bytes and keeps one of i bytes. It
// sleeps for i microseconds.
static void ramp(void) {
    for (long i = 1; i <= 101; i++) {
        char label[32];
        snprintf(label, sizeof label, "/item/%ld", i);
        spantrace_begin("request");
        spantrace_label(label);
        churn("parse", i + argument, 10);
        keep(malloc(i));
        usleep(i);
        if (i % 4 == 0)
            spantrace_count("rows", -i);
        spantrace_end();
        usleep(1);
    }
}

// Twenty instances that allocate 100 + argument blocks; the second span's name depends on it.
static void steady(void) {
    for (int i = 0; i < 20; i++)
        churn("work", 100 + argument, 8);
    churn(argument ? "added" : "removed", 1, 8);
}

static void renamed(void) {
    churn(getenv("FIRST"), 1, 8);
    churn(getenv("SECOND"), 2, 8);
}

static void killed(void) {
    steady();
    spantrace_begin("last");
    raise(SIGKILL);
}

static void *batch(void *blocks) {
    for (int i = 0; i < 3; i++) {
        spantrace_begin("batch");
        for (int item = 0; item < 1000; item++)
            churn("item", (long)blocks, 1);
        spantrace_count("items", 1000);
        spantrace_end();
    }
    return NULL;
}

static void batches(void) {
    pthread_t other = start_thread(batch, (void *)2);
    batch((void *)1);
    join_thread(other);
}

// `argument` instances, whose sizes cover 1 to 100,000 evenly in a scrambled order.
static void many(void) {
    for (long i = 0; i < argument; i++)
        churn("item", 1, i * 7919 % 100000 + 1);
}

static void wide(void) {
    for (long i = 0; i < 3 * argument; i++) {
        char name[32];
        snprintf(name, sizeof name, "node %ld", i % argument);
        churn(name, 1, i + 1);
    }
}

static void deep(void) {
    for (long i = 0; i < argument; i++)
        spantrace_begin(i % 2 ? "odd" : "even");
    for (long i = 0; i < argument; i++)
        spantrace_end();
}

static void *touch(void *pages) {
    size_t bytes = (size_t)pages * PAGE_BYTES;
    for (int i = 0; i < 9; i++) {
        char *area = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(area != MAP_FAILED);
        madvise(area, bytes, MADV_NOHUGEPAGE);
        spantrace_begin("outer");
        for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES) {
            if (offset == bytes / 2)
                spantrace_begin("inner");
            ((volatile char *)area)[offset] = 1;
        }
        spantrace_end();
        spantrace_end();
        munmap(area, bytes);
    }
    return NULL;
}

static void pages(void) {
    touch((void *)100);
}

static void pages_on_threads(void) {
    pthread_t other = start_thread(touch, (void *)200);
    pages();
    join_thread(other);
}

static void pages_after_fork(void) {
    churn("before", 0, 0);
    pid_t child = fork();
    touch((void *)(child ? 100L : 200L));
    if (child)
        expect_success(child);
}

// Closes every descriptor, and takes the numbers that the tracer likes for a pipe with a byte in
// it.
static void pages_after_closing(void) {
    enum { FIRST_TAKEN = 1008, LAST_TAKEN = 1015 };
    int ends[2];
    churn("before", 0, 0);
    spantrace_begin("closing by name");
    closefrom(3);
    spantrace_end();
    spantrace_begin("closing");
    for (int fd = 3; fd < 2048; fd++)
        bare_call(SYS_close, fd, 0, 0);
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], "x", 1) == 1);
    for (int fd = FIRST_TAKEN; fd <= LAST_TAKEN; fd++)
        CHECK(dup2(ends[0], fd) == fd);
    spantrace_end();
    pages();
    for (int fd = FIRST_TAKEN; fd <= LAST_TAKEN; fd++)
        CHECK(fcntl(fd, F_GETFD) == 0);
    CHECK(read(ends[0], &(char){0}, 1) == 1);
}

static int open_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < 2048; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void short_threads(void) {
    churn("before", 0, 0);
    int before = open_descriptors();
    for (int i = 0; i < 50; i++)
        join_thread(start_thread(touch, (void *)2));
    CHECK(open_descriptors() == before);
}

static long cpu_time_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MILLISECOND_NS + now.tv_nsec;
}

static void spin_for_5_ms(void) {
    SPANTRACE_SCOPE("spin");
    for (long end = cpu_time_ns() + 5L * MILLISECOND_NS; cpu_time_ns() < end;) {
    }
}

static void sleep_for_10_ms(void) {
    SPANTRACE_SCOPE("sleep");
    for (int nap = 0; nap < 5; nap++)
        usleep(2000);
}

static long context_switches(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

// For "spin" and then "sleep", prints the most CPU time and context switches that an instance took,
// as measured from outside it.
static void spin_and_sleep(void) {
    long most[2][2] = {{0}};
    for (int i = 0; i < 18; i++) {
        long start_ns = cpu_time_ns(), start_switches = context_switches();
        (i % 2 ? sleep_for_10_ms : spin_for_5_ms)();
        long used_ns = cpu_time_ns() - start_ns, switches = context_switches() - start_switches;
        most[i % 2][0] = MAX(most[i % 2][0], used_ns);
        most[i % 2][1] = MAX(most[i % 2][1], switches);
    }
    for (int i = 0; i < 200; i++)
        churn("empty", 0, 0);
    printf("%ld %ld %ld %ld\n", most[0][0], most[0][1], most[1][0], most[1][1]);
}

// The labels fill the tracer's buffer many times, with bytes that are slow to compress.
static void labelled(void) {
    for (int i = 0; i < 5000; i++) {
        char label[1000] = "";
        for (size_t at = 0; at < sizeof label - 1; at++)
            label[at] = (char)('a' + rand() % 26);
        spantrace_begin("request");
        spantrace_label(label + 1);
        spantrace_label(label);
        spantrace_end();
    }
}

int main(int argc, char **argv) {
    argument = argc > 2 ? atol(argv[2]) : 0;
    SCENARIO(ramp);
    SCENARIO(steady);
    SCENARIO(renamed);
    SCENARIO(killed);
    SCENARIO(batches);
    SCENARIO(many);
    SCENARIO(wide);
    SCENARIO(deep);
    SCENARIO(pages);
    SCENARIO(pages_on_threads);
    SCENARIO(pages_after_fork);
    SCENARIO(pages_after_closing);
    SCENARIO(short_threads);
    SCENARIO(spin_and_sleep);
    SCENARIO(labelled);
    return 2;
}
