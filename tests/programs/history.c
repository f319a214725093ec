// Acts out the history on its standard input, an array of `struct step`. The threads take turns, so
// the order of the steps is the order of the events. It records no allocation of its own.
// With an argument it sleeps for a microsecond after each step.
#include "testing.h"

#include <semaphore.h>

enum { THREADS = 4, SLOTS = 4096, MAX_STEPS = 1 << 16 };
enum action { BEGIN, END, ALLOCATE, REALLOCATE, FREE, COUNT, LABEL, TAKE_HANDLE, ENTER, EXIT };
enum task_action { OPEN = EXIT + 1, GO_IN, LEAVE, CLOSE, LABEL_TASK };

static struct step {
    int32_t thread, action;
    int32_t operand; // a letter for a name, or a slot for a block or a handle
    int32_t amount;  // or a task, by its place in `tasks`
} steps[MAX_STEPS];

static size_t step_count, next_step;
static int is_timed;
static sem_t turns[THREADS], finished;
static void *blocks[SLOTS];
static spantrace_handle handles[SLOTS];
static spantrace_task tasks[SLOTS] = {SPANTRACE_ROOT, SPANTRACE_HERE};
static size_t task_count = 2;

static void perform(struct step step) {
    char name[] = {(char)step.operand, '\0'};
    switch (step.action) {
    case BEGIN:
        return spantrace_begin(name);
    case END:
        return spantrace_end();
    case ALLOCATE:
        blocks[step.operand] = malloc((size_t)step.amount);
        return;
    case REALLOCATE:
        blocks[step.operand] = realloc(blocks[step.operand], (size_t)step.amount);
        return;
    case FREE:
        return free(blocks[step.operand]);
    case COUNT:
        return spantrace_count(name, step.amount);
    case LABEL:
        return spantrace_label(name);
    case TAKE_HANDLE:
        handles[step.operand] = spantrace_current();
        return;
    case ENTER:
        return spantrace_enter(handles[step.operand]);
    case EXIT:
        return spantrace_exit();
    case OPEN:
        tasks[task_count++] = spantrace_task_open(name, tasks[step.amount]);
        return;
    case GO_IN:
        return spantrace_task_enter(tasks[step.amount]);
    case LEAVE:
        return spantrace_task_leave(tasks[step.amount]);
    case CLOSE:
        return spantrace_task_close(tasks[step.amount]);
    case LABEL_TASK:
        return spantrace_task_label(tasks[step.amount], name);
    }
}

static void pass_turn(void) {
    sem_post(next_step < step_count ? &turns[steps[next_step].thread] : &finished);
}

static void *act(void *turn) {
    while (sem_wait(turn) == 0) {
        perform(steps[next_step++]);
        if (is_timed)
            usleep(1);
        pass_turn();
    }
    return NULL;
}

int main(int argc, char **argv) {
    (void)argv;
    is_timed = argc > 1;
    spantrace_pause();
    step_count = fread(steps, sizeof *steps, MAX_STEPS, stdin);
    sem_init(&finished, 0, 0);
    for (int i = 0; i < THREADS; i++) {
        sem_init(&turns[i], 0, 0);
        start_thread(act, &turns[i]);
    }
    spantrace_resume();
    pass_turn();
    return sem_wait(&finished);
}
