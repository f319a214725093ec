// Runs a command under ptrace, and lets a test stand between it and the kernel. For x86-64.
#ifndef TESTS_PROGRAMS_TRACEE_H
#define TESTS_PROGRAMS_TRACEE_H

#include "testing.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/user.h>

// `visit` may change the registers at the start of each call, and at the end of one that it has
// cancelled. Returns the command's status, as a shell gives it. It is preloaded with
// $TRACEE_PRELOAD.
static int run_tracee(char **command, void (*visit)(pid_t, struct user_regs_struct *)) {
    pid_t first = fork();
    if (first == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
            _exit(STATUS_UNSUPPORTED);
        const char *preload = getenv("TRACEE_PRELOAD");
        CHECK(preload && setenv("LD_PRELOAD", preload, 1) == 0);
        execv(command[0], command);
        _exit(1);
    }
    int result = 1;
    int status = 0;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (thread == first)
                result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            continue;
        }
        long signal = WSTOPSIG(status);
        struct user_regs_struct registers;
        if (signal == (SIGTRAP | 0x80) && ptrace(PTRACE_GETREGS, thread, 0, &registers) == 0) {
            if (registers.rax == (unsigned long)-ENOSYS)
                visit(thread, &registers);
            ptrace(PTRACE_SETREGS, thread, 0, &registers);
        } else if (signal == SIGTRAP) {
            ptrace(PTRACE_SETOPTIONS, thread, 0,
                   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                       PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
        }
        bool is_ours = (signal & 0x7f) == SIGTRAP || signal == SIGSTOP;
        ptrace(PTRACE_SYSCALL, thread, 0, is_ours ? 0 : signal);
    }
    return result;
}

#endif
