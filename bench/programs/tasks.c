// tasks spans|visits COUNT OTHER: begins and ends a span, or enters and leaves one of 64 tasks,
// COUNT times. Before that another thread has had nothing (0), a mark (1), or a task too (2).
// tasks requests COUNT OPEN: that many requests, of which OPEN overlap. Each is a task with a label
// and a block, and is entered twice.
#include <pthread.h>
#include <spantrace.h>
#include <stdlib.h>
#include <string.h>

enum { VISITED_TASKS = 64 };

static void *be_other(void *has_task) {
    spantrace_mark("other thread");
    if (has_task)
        spantrace_task_close(spantrace_task_open("other", SPANTRACE_ROOT));
    return NULL;
}

static void visits(long count) {
    spantrace_task tasks[VISITED_TASKS];
    for (int i = 0; i < VISITED_TASKS; i++)
        tasks[i] = spantrace_task_open("request", SPANTRACE_ROOT);
    for (long i = 0; i < count; i++) {
        spantrace_task_enter(tasks[i % VISITED_TASKS]);
        spantrace_task_leave(tasks[i % VISITED_TASKS]);
    }
    for (int i = 0; i < VISITED_TASKS; i++)
        spantrace_task_close(tasks[i]);
}

static void requests(long count, long overlap) {
    struct request {
        spantrace_task task;
        void *volatile block;
    } *all = calloc((size_t)overlap, sizeof *all);
    for (long i = 0; i < count + overlap; i++) {
        struct request *request = &all[i % overlap];
        if (i >= overlap) {
            spantrace_task_enter(request->task);
            free(request->block);
            spantrace_task_leave(request->task);
            spantrace_task_close(request->task);
        }
        if (i < count) {
            request->task = spantrace_task_open("request", SPANTRACE_ROOT);
            spantrace_task_label(request->task, "path=/orders");
            spantrace_task_enter(request->task);
            request->block = malloc(100);
            spantrace_task_leave(request->task);
        }
    }
    free(all);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    long count = strtol(argv[2], NULL, 10), amount = strtol(argv[3], NULL, 10);
    if (strcmp(argv[1], "requests") == 0) {
        requests(count, amount);
        return 0;
    }
    pthread_t other;
    spantrace_mark("main thread");
    if (amount && (pthread_create(&other, NULL, be_other, amount == 2 ? &other : NULL) ||
                   pthread_join(other, NULL)))
        return 1;
    if (strcmp(argv[1], "visits") == 0) {
        visits(count);
        return 0;
    }
    for (long i = 0; i < count; i++) {
        spantrace_begin("request");
        spantrace_end();
    }
    return 0;
}
