// Programs that make other processes, in every way.
#include "testing.h"

#include <spawn.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static char *child_command[] = {NULL, "child", NULL};

static void child(void) {
    churn("child", 5, 100);
}

// Worker n frees the inherited block, serves n requests and loses 10 bytes in each.
static void prefork(void) {
    SPANTRACE_SCOPE("server");
    void *inherited = keep(malloc(100000));
    for (int worker = 1; worker <= 3; worker++) {
        if (fork() != 0)
            continue;
        free(inherited);
        for (int i = 0; i < worker; i++) {
            SPANTRACE_SCOPE("request");
            keep(malloc(10));
        }
        exit(0);
    }
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static atomic_int stop;
static atomic_long background_blocks;

static void *allocate_until_stopped(void *unused) {
    for (; !stop; background_blocks += 100)
        churn("background", 100, 24);
    return unused;
}

// Prints how many blocks the other threads took.
static void fork_among_threads(void) {
    pthread_t threads[] = {start_thread(allocate_until_stopped, NULL),
                           start_thread(allocate_until_stopped, NULL)};
    for (int i = 0; i < 30; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            child();
            exit(0);
        }
        expect_success(pid);
    }
    stop = 1;
    join_thread(threads[0]);
    join_thread(threads[1]);
    printf("%ld\n", (long)background_blocks);
}

static void many_children(void) {
    for (int i = 0; i < 2000; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            child();
            if (i % 2)
                _exit(0);
            exit(0);
        }
        expect_success(pid);
    }
}

static void by_exec(void) {
    spantrace_begin("old image");
    keep(malloc(7000));
    spantrace_end();
    execv(child_command[0], child_command);
    CHECK(!"returned");
}

static void by_failed_exec(void) {
    CHECK(execl("./missing", "missing", NULL) == -1);
    child();
}

static void by_vfork(void) {
    pid_t pid = vfork();
    if (pid == 0) {
        execv(child_command[0], child_command);
        _exit(1);
    }
    expect_success(pid);
}

static void by_spawn(void) {
    pid_t pid;
    CHECK(posix_spawn(&pid, child_command[0], NULL, NULL, child_command, environ) == 0);
    expect_success(pid);
}

static void by_system(void) {
    CHECK(setenv("PROGRAM", child_command[0], 1) == 0 && system("cd / && \"$PROGRAM\" child") == 0);
}

// Runs no fork handlers.
static void by_raw_fork(void) {
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) {
        child();
        _exit(0);
    }
    expect_success(pid);
}

static int run_scenario(int argc, char **argv) {
    SCENARIO(prefork);
    SCENARIO(fork_among_threads);
    SCENARIO(many_children);
    SCENARIO(by_exec);
    SCENARIO(by_failed_exec);
    SCENARIO(by_vfork);
    SCENARIO(by_spawn);
    SCENARIO(by_system);
    SCENARIO(by_raw_fork);
    return 2;
}

int main(int argc, char **argv) {
    SCENARIO(child);
    child_command[0] = argv[0];
    churn("before", 3, 10);
    int status = run_scenario(argc, argv);
    churn("after", 4, 10);
    return status;
}
