// Lets the stopped threads go on, so that no CPU sample makes the call that they wait in fail.
//
// A sample is sent as its thread returns to user code, and a stop brings that moment forward. The
// handler would then turn the call's restart into EINTR.
#include "scanner/state.h"

#ifdef __x86_64__

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    MAX_PEEKED_SIGNALS = 8,
    // With PTRACE_O_TRACESYSGOOD. A plain SIGTRAP would reach the thread if the scanner died.
    STOP_AT_CALL = SIGTRAP | 0x80,
};

static bool is_cpu_sample(const siginfo_t *info) {
    return info->si_signo == SAMPLE_SIGNAL && info->si_code == SI_TIMER;
}

static bool has_sample_pending(uint32_t tid) {
    uint64_t blocked = 0;
    siginfo_t pending[MAX_PEEKED_SIGNALS];
    long count = KERNEL(ptrace, PTRACE_PEEKSIGINFO, tid,
                        (&(struct __ptrace_peeksiginfo_args){.nr = MAX_PEEKED_SIGNALS}), pending);
    while (count > 0 && !is_cpu_sample(&pending[count - 1]))
        count--;
    return count > 0 && KERNEL(ptrace, PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0 &&
           !(blocked >> (SAMPLE_SIGNAL - 1) & 1);
}

// What the thread's system call stands to return, or 0 if it is in none.
static long call_result(uint32_t tid) {
    struct user_regs_struct registers;
    return KERNEL(ptrace, PTRACE_GETREGS, tid, 0, &registers) == 0 && (long)registers.orig_rax >= 0
               ? (long)registers.rax
               : 0;
}

// Runs the thread to its next signal or to the edge of a call. Returns the status of that stop.
static int step(uint32_t tid) {
    uint64_t deadline_ns = scanner_now_ns() + MAX_STOPPING_NS;
    int status = 0;
    KERNEL(ptrace, PTRACE_SETOPTIONS, tid, 0, PTRACE_O_TRACESYSGOOD);
    KERNEL(ptrace, PTRACE_SYSCALL, tid);
    while (KERNEL(wait4, tid, &status, __WALL | WNOHANG) == 0 && scanner_now_ns() < deadline_ns)
        scanner_sleep();
    return status;
}

// The signal that the thread is about to take, unless that is a sample. Otherwise 0.
static int programs_signal(uint32_t tid, int status) {
    siginfo_t info = {0};
    bool is_signal = WIFSTOPPED(status) && status >> 16 == 0 && WSTOPSIG(status) != STOP_AT_CALL &&
                     KERNEL(ptrace, PTRACE_GETSIGINFO, tid, 0, &info) == 0;
    return is_signal && !is_cpu_sample(&info) ? WSTOPSIG(status) : 0;
}

// Any handler makes the kernel forget how to resume a call such as poll, even one that runs just
// before the thread is back in it. So such a thread is led into the call. A detach would interrupt
// that again; the scanner's end lets go without.
static void resume_past_samples(const struct scanned_thread *thread) {
    uint32_t tid = thread->tid;
    int signal = 0;
    for (bool is_at_call = false;;) {
        long result = call_result(tid);
        bool enters_call = is_at_call && result == -ENOSYS, has_sample = has_sample_pending(tid);
        if (enters_call && !has_sample) {
            KERNEL(ptrace, PTRACE_CONT, tid);
            return;
        }
        bool resumes = result == RESUME_UNLESS_HANDLED;
        if (has_sample ? !enters_call && !resumes && result != RESTART_UNLESS_HANDLED
                       : !resumes || thread->is_stopped_by_signal)
            break;
        int status = step(tid);
        signal = programs_signal(tid, status);
        if (signal || !WIFSTOPPED(status) || status >> 16)
            break;
        is_at_call = WSTOPSIG(status) == STOP_AT_CALL;
    }
    KERNEL(ptrace, PTRACE_DETACH, tid, 0, signal);
}

void resume_threads(struct scan *scan) {
    for (struct scanned_thread *thread = scan->threads; thread < scan->threads + scan->thread_count;
         thread++) {
        if (thread->status != THREAD_STOPPED || is_callers(scan, thread))
            continue;
        if (scan->facts.has_cpu_samples)
            resume_past_samples(thread);
        else
            KERNEL(ptrace, PTRACE_DETACH, thread->tid);
    }
}

#else

void resume_threads(struct scan *scan) {
    (void)scan;
}

#endif
