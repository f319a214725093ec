// Threads that start, end and move in awkward ways.
#include "testing.h"

#include <dirent.h>
#include <limits.h>
#include <sched.h>
#include <semaphore.h>

static void *ask_for_attributes(void *unused) {
    pthread_attr_t attributes;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_destroy(&attributes);
    churn("work", 10, 10);
    return unused;
}

static void attributes_first(void) {
    ask_for_attributes(NULL);
    join_thread(start_thread(ask_for_attributes, NULL));
}

static pthread_key_t key;

// Puts the free off to the last round of destructors, after the tracer's own.
static void free_in_last_round(void *block) {
    if (++*(int *)block < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, block);
    else
        free(block);
}

static void *leave_a_block(void *unused) {
    SPANTRACE_SCOPE("work");
    pthread_setspecific(key, calloc(1, 100));
    return unused;
}

static void late_frees(void) {
    CHECK(pthread_key_create(&key, free_in_last_round) == 0);
    for (int i = 0; i < 10; i++)
        join_thread(start_thread(leave_a_block, NULL));
}

static void count_threads(void) {
    churn("work", 100000, 10);
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    printf("threads: %d, unshare: %d\n", count, unshare(CLONE_THREAD));
}

static void *outlive(void *main_thread) {
    join_thread(*(pthread_t *)main_thread);
    churn("work", 10, 10);
    return NULL;
}

static void main_exits_first(void) {
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(outlive, &main_thread);
    pthread_exit(NULL);
}

static void *fill_buffers(void *unused) {
    churn("work", 100000, 10);
    return unused;
}

static void smallest_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, fill_buffers, NULL) == 0);
    join_thread(thread);
}

static void *work_while_cancelled(void *finished) {
    pthread_cancel(pthread_self());
    churn("work", 100000, 10);
    *(int *)finished = 1;
    pthread_testcancel();
    CHECK(!"cancelled");
    return NULL;
}

static void cancellation(void) {
    int finished = 0;
    join_thread(start_thread(work_while_cancelled, &finished));
    CHECK(finished);
}

static void *short_life(void *unused) {
    churn("work", 1, 10);
    return unused;
}

static void short_threads(long count) {
    for (long i = 0; i < count; i++)
        join_thread(start_thread(short_life, NULL));
    print_peak_resident_kib();
}

static void hundred_threads(void) {
    short_threads(100);
}

static void ten_thousand_threads(void) {
    short_threads(10000);
}

static void change_cores(void) {
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int core = 0, moves = 0; moves < 100; core = (core + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(core, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        SPANTRACE_SCOPE("move");
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        moves++;
    }
}

static sem_t allocated;

static void *allocate_and_idle(void *unused) {
    spantrace_begin("idle");
    for (int i = 0; i < 7; i++)
        keep(malloc(100));
    sem_post(&allocated);
    pause();
    return unused;
}

// Says when a thread has gone idle, and ends when its input does.
static void idle_thread(void) {
    char byte;
    sem_init(&allocated, 0, 0);
    start_thread(allocate_and_idle, NULL);
    sem_wait(&allocated);
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 0);
    churn("after", 3, 10);
}

int main(int argc, char **argv) {
    SCENARIO(attributes_first);
    SCENARIO(late_frees);
    SCENARIO(count_threads);
    SCENARIO(main_exits_first);
    SCENARIO(smallest_stack);
    SCENARIO(cancellation);
    SCENARIO(hundred_threads);
    SCENARIO(ten_thousand_threads);
    SCENARIO(change_cores);
    SCENARIO(idle_thread);
    return 2;
}
