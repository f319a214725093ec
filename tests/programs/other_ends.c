// Ways to end that pass by the usual exit handlers. Each allocates 5 blocks of 10 bytes in "work",
// and ends with status 7.
#include "bare_call.h"
#include "testing.h"

#include <errno.h>
#include <sys/resource.h>

static void work(void) {
    churn("work", 5, 10);
}

static void by_quick_exit(void) {
    at_quick_exit(work);
    quick_exit(7);
}

static void by_syscall(void) {
    work();
    syscall(SYS_exit_group, 7);
}

static void by_bare_call(void) {
    work();
    bare_call(SYS_exit_group, 7, 0, 0);
}

static void after_failed_daemon(void) {
    CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}) == 0);
    CHECK(getuid() != 0 || setuid(65534) == 0); // root has no limit
    CHECK(daemon(1, 1) < 0 && errno == EAGAIN);
    work();
    churn("later", 10000, 10);
    exit(7);
}

// Its first process ends with status 0.
static void as_daemon(void) {
    CHECK(daemon(1, 1) == 0);
    work();
    exit(7);
}

int main(int argc, char **argv) {
    SCENARIO(by_quick_exit);
    SCENARIO(by_syscall);
    SCENARIO(by_bare_call);
    SCENARIO(after_failed_daemon);
    SCENARIO(as_daemon);
    return 2;
}
