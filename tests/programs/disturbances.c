// Takes the tracer's descriptors, file, space or system calls away between two spans.
#include "bare_call.h"
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { BLOCKS = 300000, NOBODY = 65534, MAX_DESCRIPTOR = 1100 };

// Sizes vary, so that the events do not compress to nothing.
static void work(const char *span) {
    SPANTRACE_SCOPE(span);
    unsigned random = 1;
    for (int i = 0; i < BLOCKS; i++) {
        random = random * 1664525 + 1013904223;
        free(keep(malloc(random >> 22)));
    }
}

static void finish(void) {
    work("after");
    CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
}

static void *work_in_thread(void *unused) {
    work("thread");
    return unused;
}

static void close_from(int first) {
#if __GLIBC_PREREQ(2, 34)
    closefrom(first);
#else
    for (int fd = first; fd < MAX_DESCRIPTOR; fd++)
        close(fd);
#endif
}

static void close_unseen(void) {
    for (int fd = 3; fd < MAX_DESCRIPTOR; fd++)
        bare_call(SYS_close, fd, 0, 0);
}

static void close_all(void) {
    work("before");
    close_from(3);
    CHECK(open("own", O_WRONLY | O_CREAT, 0600) == 3);
    finish();
    CHECK(open("own", O_RDONLY) == 4);
}

static void replace_all(void) {
    work("before");
    int own = open("own", O_RDWR | O_CREAT, 0600);
    long limit = sysconf(_SC_OPEN_MAX);
    for (int descriptor = 3; descriptor < limit && descriptor < MAX_DESCRIPTOR; descriptor++)
        if (fcntl(descriptor, F_GETFD) != -1)
            CHECK(dup2(own, descriptor) == descriptor);
    finish();
}

static void detach(void) {
    work("before");
    CHECK(chdir("/") == 0);
    if (fork() != 0)
        exit(0);
    CHECK(setsid() > 0);
}

static void daemon_closes(void) {
    detach();
    close_from(3);
    finish();
}

static void daemon_drops_privileges(void) {
    detach();
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    finish();
}

static void daemon_drops_and_closes(void) {
    detach();
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    close_from(3);
    finish();
}

static void daemon_closes_and_drops(void) {
    detach();
    close_from(3);
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    finish();
}

static void daemon_locks_itself_out(void) {
    detach();
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    close_unseen();
    finish();
}

static void closes_unseen(void) {
    work("before");
    close_unseen();
    finish();
}

// As a program does that wants nothing left, whatever it is told.
static void closes_until_gone(void) {
    work("before");
    for (int fd = 3; fd < MAX_DESCRIPTOR; fd++)
        while (fcntl(fd, F_GETFD) != -1)
            CHECK(close(fd) == 0);
    finish();
}

// Takes every descriptor that its limit allows, and prints their number.
static void uses_every_descriptor(void) {
    work("before");
    int count = 0;
    while (open("/dev/null", O_RDONLY) >= 0)
        count++;
    CHECK(errno == EMFILE);
    join_thread(start_thread(work_in_thread, NULL));
    fprintf(stderr, "%d\n", count);
    finish();
}

static void *swap_descriptors(void *own) {
    for (;;) {
        for (int fd = 3; fd < MAX_DESCRIPTOR; fd++) {
            if (fd == (intptr_t)own || fcntl(fd, F_GETFD) == -1)
                continue;
            CHECK(dup2((int)(intptr_t)own, fd) == fd || errno == EBADF || errno == EBUSY);
            sched_yield();
            close(fd);
        }
    }
}

// Another thread keeps putting the program's file wherever it finds a descriptor.
static void replace_meanwhile(void) {
    start_thread(swap_descriptors, (void *)(intptr_t)open("own", O_RDWR | O_CREAT, 0600));
    work("before");
    finish();
}

static void size_limit(void) {
    work("before");
    struct rlimit limit = {1000, 1000};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    finish();
}

static void deleted(void) {
    work("before");
    CHECK(unlink("trace.zst") == 0);
    finish();
}

static void truncated(void) {
    work("before");
    CHECK(truncate("trace.zst", 0) == 0);
    finish();
}

static void undisturbed(void) {
    work("before");
    finish();
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

// Leaves only the calls that this program needs itself; the others fail.
static void sandbox(void) {
    work("before");
    struct sock_filter rules[] = {LOAD(nr), ALLOW(write), ALLOW(brk), ALLOW(exit_group),
                                  RETURN(SECCOMP_RET_ERRNO | EPERM)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        exit(STATUS_UNSUPPORTED);
    finish();
}

int main(int argc, char **argv) {
    SCENARIO(close_all);
    SCENARIO(replace_all);
    SCENARIO(daemon_closes);
    SCENARIO(daemon_drops_privileges);
    SCENARIO(daemon_drops_and_closes);
    SCENARIO(daemon_closes_and_drops);
    SCENARIO(daemon_locks_itself_out);
    SCENARIO(closes_unseen);
    SCENARIO(closes_until_gone);
    SCENARIO(uses_every_descriptor);
    SCENARIO(replace_meanwhile);
    SCENARIO(size_limit);
    SCENARIO(deleted);
    SCENARIO(truncated);
    SCENARIO(undisturbed);
    SCENARIO(sandbox);
    return 2;
}
