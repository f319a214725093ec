// The program behind this folder's traces. Whoever adds a format version records it once more:
//
//   cc -O1 -fno-builtin -pthread -I preload tests/traces/sample.c -o /tmp/x/sample
//   cd /tmp/x && SPANTRACE_OUTPUT=format-1.0.zst LD_PRELOAD=libspantrace.so ./sample
//
// A ring, whose major version is 2, is recorded with SPANTRACE_KEEP=4M and then gzipped.
#include <pthread.h>
#include <spantrace.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept[10];

static void *help(void *handle) {
    spantrace_enter(*(spantrace_handle *)handle);
    free(realloc(malloc(30), 70));
    spantrace_exit();
    return NULL;
}

static void *finish_upload(void *task) {
    spantrace_task_enter(*(spantrace_task *)task);
    free(malloc(7));
    spantrace_end();
    spantrace_task_leave(*(spantrace_task *)task);
    spantrace_task_close(*(spantrace_task *)task);
    return NULL;
}

// From 1.2: a task, with a span that another thread ends.
static int upload(void) {
    spantrace_task task = spantrace_task_open("upload", SPANTRACE_ROOT);
    spantrace_task_label(task, "second");
    spantrace_task_enter(task);
    spantrace_begin("send");
    spantrace_task part = spantrace_task_open("part", task);
    spantrace_task_leave(task);
    spantrace_task_close(part);
    usleep(10000);
    pthread_t helper;
    return pthread_create(&helper, NULL, finish_upload, &task) || pthread_join(helper, NULL);
}

int main(void) {
    for (int i = 0; i < 10; i++) {
        SPANTRACE_SCOPE("request");
        spantrace_count("rows", 3);
        kept[i] = malloc(100);
        spantrace_begin("parse");
        void *parsed = malloc(1000);
        spantrace_end();
        free(parsed);
    }

    spantrace_begin("job");
    spantrace_label("first");
    spantrace_handle job = spantrace_current();
    spantrace_end();
    pthread_t helper;
    if (pthread_create(&helper, NULL, help, &job) != 0 || pthread_join(helper, NULL) != 0 ||
        upload())
        return 1;

    spantrace_mark("forking");
    if (fork() == 0) {
        SPANTRACE_SCOPE("child");
        free(kept[0]);
        return 0;
    }
    // Two blocks are lost, and one of them leads to a third.
    *(void **)kept[1] = kept[2];
    kept[1] = kept[2] = kept[3] = NULL;
    return wait(NULL) < 0;
}
