// measure REPEATS PRELOAD COMMAND...: runs the command, and prints the mean wall and
// CPU seconds of a run and the largest resident size in bytes. The command's output is dropped.
// A child starts with its parent's peak resident size, so the parent has to be this small.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv) {
    if (argc < 4)
        return 2;
    double repeats = strtod(argv[1], NULL);
    if (*argv[2])
        setenv("LD_PRELOAD", argv[2], 1);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    double start = now_seconds();
    for (int i = 0; i < repeats; i++) {
        pid_t pid;
        int status = -1;
        if (posix_spawnp(&pid, argv[3], &actions, NULL, argv + 3, environ) != 0 ||
            waitpid(pid, &status, 0) != pid || status != 0) {
            fprintf(stderr, "%s failed (wait status %d)\n", argv[3], status);
            return 1;
        }
    }
    double wall = now_seconds() - start;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("%.9f %.9f %ld\n", wall / repeats,
           (seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime)) / repeats,
           usage.ru_maxrss * 1024);
    return 0;
}
