// A little of everything that makes the recorder call the kernel. It prints what a failure there
// could change in the program.
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

static void report(const char *stage) {
    int error = errno;
    sigset_t blocked;
    struct rlimit limit;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    int fd = open("/dev/null", O_RDONLY);
    dprintf(STDOUT_FILENO, "%s: errno %d, blocked %d, limit %ld, descriptor %d\n", stage, error,
            sigismember(&blocked, SIGTERM), (long)limit.rlim_cur, fd);
    close(fd);
}

static void work(const char *span, long count) {
    errno = EDOM;
    churn(span, count, 10);
    report(span);
}

static void *in_thread(void *unused) {
    work("thread", 5);
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        work("program", 3);
        return 0;
    }
    work("main", 20000);
    join_thread(start_thread(in_thread, NULL));
    pid_t child = fork();
    if (child == 0) {
        work("child", 4);
        execl(argv[0], argv[0], "again", NULL);
    }
    expect_success(child);
    return 7;
}
