#include "analyze/support/child.h"

#include "analyze/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void fill_awaited_signals(sigset_t *signals) {
    static const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGABRT};
    sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(signals, number);
}

static bool should_pass_on(const siginfo_t *info, pid_t child) {
    if (info->si_signo == SIGCHLD)
        return false;
    // A terminal signals the whole process group, but tells only the session's leader of a hang-up.
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_pid != child;
}

static void await_end(struct child *child, const sigset_t *signals) {
    while (waitpid(child->pid, &child->wait_status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(signals, &info) > 0 && should_pass_on(&info, child->pid))
            kill(child->pid, info.si_signo);
    }
    // What is still pending was meant for the program, and must not end us before we report.
    while (sigtimedwait(signals, NULL, &(struct timespec){0}) > 0)
        continue;
}

bool child_run(char *const *words, int output_descriptor, struct child *child,
               struct error *error) {
    *child = (struct child){0};
    int failure[2]; // the child writes its errno here; a successful exec closes it
    if (pipe2(failure, O_CLOEXEC) != 0)
        return FAIL(error, "cannot run %s: %s", words[0], strerror(errno));
    sigset_t signals;
    sigset_t old_mask;
    fill_awaited_signals(&signals);
    sigprocmask(SIG_BLOCK, &signals, &old_mask);
    sighandler_t old_handler = signal(SIGCHLD, SIG_DFL); // ignoring it would discard the status

    child->pid = fork();
    if (child->pid == 0) {
        signal(SIGCHLD, old_handler);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        dup2(output_descriptor, STDOUT_FILENO);
        execvp(words[0], words);
        int cause = errno;
        _exit(write(failure[1], &cause, sizeof cause) < 0 ? 126 : 127);
    }
    child->start_errno = child->pid < 0 ? errno : 0;
    close(failure[1]);
    if (child->pid > 0) {
        await_end(child, &signals);
        if (read(failure[0], &child->start_errno, sizeof child->start_errno) <= 0)
            child->start_errno = 0;
    }
    close(failure[0]);
    signal(SIGCHLD, old_handler);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    return !child->start_errno ||
           FAIL(error, "cannot run %s: %s", words[0], strerror(child->start_errno));
}

char *describe_wait_status(int wait_status) {
    if (WIFSIGNALED(wait_status))
        return xasprintf("was killed by signal %d (%s)", WTERMSIG(wait_status),
                         strsignal(WTERMSIG(wait_status)));
    return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
}

static bool is_runnable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *find_program(const char *name) {
    if (strchr(name, '/'))
        return is_runnable(name) ? xstrdup(name) : NULL;
    const char *directories = getenv("PATH");
    for (const char *at = directories ? directories : "/bin:/usr/bin";; at++) {
        int length = (int)strcspn(at, ":");
        char *path = xasprintf("%.*s%s%s", length, at, length ? "/" : "", name);
        if (is_runnable(path))
            return path;
        free(path);
        at += length;
        if (!*at)
            return NULL;
    }
}
