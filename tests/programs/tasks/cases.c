// Tasks whose numbers are known. `cases SCENARIO [NUMBER]`
#include "../testing.h"

#include <semaphore.h>

static long number;
static void *volatile kept;

static void allocate_in(spantrace_task task, size_t size) {
    spantrace_task_enter(task);
    free(keep(malloc(size)));
    spantrace_task_leave(task);
}

// The child is inside one of its parent's tasks, and has a stale value of another.
static void forks(void) {
    spantrace_task inside = spantrace_task_open("inside", SPANTRACE_ROOT);
    spantrace_task stale = spantrace_task_open("stale", SPANTRACE_ROOT);
    spantrace_task_enter(inside);
    pid_t child = fork();
    free(keep(malloc(child ? 1 : 10)));
    spantrace_task_leave(inside);
    spantrace_task own = spantrace_task_open("own", SPANTRACE_ROOT);
    allocate_in(own, 100);
    allocate_in(stale, child ? 1000 : 10000);
    spantrace_task_close(own);
    spantrace_task_close(stale);
    spantrace_task_close(inside);
    if (child)
        expect_success(child);
}

static void odd_values(void) {
    for (spantrace_task task = 0; task < 2; task++) {
        allocate_in(task, 1);
        spantrace_task_label(task, "none");
        spantrace_task_close(task);
    }
    allocate_in(123456789, 10);
    spantrace_task task = spantrace_task_open(NULL, 987654321);
    spantrace_task_label(task, NULL);
    allocate_in(task, 100);
    spantrace_task_close(task);
}

static sem_t queued, done;
static spantrace_task job;
static spantrace_handle carried;

static void *work(void *unused) {
    while (sem_wait(&queued) == 0) {
        spantrace_task_enter(job);
        if (carried)
            spantrace_enter(carried);
        free(keep(malloc((size_t)number)));
        if (carried)
            spantrace_exit();
        spantrace_task_leave(job);
        spantrace_task_close(job);
        sem_post(&done);
    }
    return unused;
}

// Each request has a worker allocate NUMBER bytes, after 3 ms in a queue.
static void serve(int has_tasks) {
    start_thread(work, NULL);
    for (int i = 0; i < 30; i++) {
        SPANTRACE_SCOPE("request");
        job = has_tasks ? spantrace_task_open("job", SPANTRACE_HERE) : 0;
        carried = has_tasks ? 0 : spantrace_current();
        usleep(3000);
        sem_post(&queued);
        sem_wait(&done);
    }
}

static void pool(void) {
    serve(1);
}

static void carrying_pool(void) {
    serve(0);
}

// Sessions overlap. Every fourth has a retry, and loses its buffer.
static void sessions(void) {
    enum { AT_ONCE = 8 };
    spantrace_task tasks[AT_ONCE];
    void *buffers[AT_ONCE];
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < AT_ONCE; i++) {
            spantrace_task_enter(tasks[i] = spantrace_task_open("session", SPANTRACE_ROOT));
            buffers[i] = keep(malloc(1000));
            spantrace_task_leave(tasks[i]);
        }
        for (int i = 0; i < AT_ONCE; i++) {
            spantrace_task_enter(tasks[i]);
            if (i % 4)
                free(buffers[i]);
            else
                spantrace_task_close(spantrace_task_open("retry", SPANTRACE_HERE));
            buffers[i] = NULL;
            spantrace_task_leave(tasks[i]);
            spantrace_task_close(tasks[i]);
        }
    }
    wipe_stack();
}

// Each task is opened by the one before it, which then ends. One block stays for ever.
static void chain(void) {
    spantrace_task task = spantrace_task_open("tick", SPANTRACE_ROOT);
    for (long i = 0; i < number; i++) {
        spantrace_task_enter(task);
        if (!kept)
            kept = malloc(10);
        spantrace_task next = spantrace_task_open("tick", task);
        spantrace_task_leave(task);
        spantrace_task_close(task);
        task = next;
    }
    spantrace_task_close(task);
}

// All are open, each below the last, and the outermost ends first.
static void tower(void) {
    spantrace_task *tasks = calloc((size_t)number + 1, sizeof *tasks);
    for (long i = 1; i <= number; i++)
        tasks[i] = spantrace_task_open("floor", tasks[i - 1]);
    for (long i = 1; i <= number; i++)
        spantrace_task_close(tasks[i]);
    free(tasks);
}

static void *allocate_unpaused(void *unused) {
    churn("other thread", 1, 10);
    return unused;
}

static void thread_pauses(void) {
    SPANTRACE_SCOPE("paused");
    void *known = keep(malloc(1));
    spantrace_pause_thread();
    spantrace_pause_thread();
    join_thread(start_thread(allocate_unpaused, NULL));
    spantrace_resume_thread();
    void *hidden = keep(malloc(100));
    free(known);
    spantrace_resume_thread();
    spantrace_resume_thread(); // one too many
    free(hidden);
    free(keep(malloc(1000)));
}

// As a program did before there were tasks.
static void latency_counter(void) {
    for (int i = 0; i < 30; i++) {
        SPANTRACE_SCOPE("request");
        spantrace_count("latency", number);
    }
}

int main(int argc, char **argv) {
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    SCENARIO(forks);
    SCENARIO(odd_values);
    SCENARIO(pool);
    SCENARIO(carrying_pool);
    SCENARIO(sessions);
    SCENARIO(chain);
    SCENARIO(tower);
    SCENARIO(thread_pauses);
    SCENARIO(latency_counter);
    return 2;
}
