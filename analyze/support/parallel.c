#include "analyze/support/parallel.h"

#include "analyze/support/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

struct worker {
    void (*job)(void *context, size_t index);
    void *context;
    size_t index;
    pthread_t thread;
    bool has_thread;
};

size_t usable_cores(void) {
    cpu_set_t cores;
    // It fails only if there are too many for the set.
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    return count < MAX_PARALLEL_JOBS ? (size_t)count : MAX_PARALLEL_JOBS;
}

static void *work(void *argument) {
    const struct worker *worker = argument;
    worker->job(worker->context, worker->index);
    return NULL;
}

void run_in_parallel(size_t count, void (*job)(void *context, size_t index), void *context) {
    struct worker *workers = xcalloc(count, sizeof *workers);
    for (size_t i = 1; i < count; i++) {
        workers[i] = (struct worker){job, context, .index = i};
        workers[i].has_thread = pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (workers[i].has_thread)
            pthread_join(workers[i].thread, NULL);
        else
            job(context, i);
    }
    free(workers);
}
