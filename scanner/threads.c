// Holds the process's threads still with ptrace. No signal is sent, and if the scanner dies the
// kernel lets the threads go.
#include "scanner/state.h"

#ifdef __x86_64__

#include <dirent.h>
#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    RED_ZONE_BYTES = 128,
    MAX_VECTOR_STATE_BYTES = 2688, // up to the last AVX-512 register
    // A realloc may wait for a lock that a stopped thread holds. The layout then says so.
    MAX_ROUNDS = 16,
};

struct stopper {
    struct scan *scan;
    int tasks; // the folder of threads
    uint64_t deadline_ns;
};

// False when the time is up.
static bool pause_briefly(struct stopper *stopper) {
    scanner_sleep();
    if (scanner_now_ns() <= stopper->deadline_ns)
        return true;
    scan_fail(stopper->scan, SCAN_RACED, ETIMEDOUT);
    return false;
}

// Writes the number so that it ends at `end`, and returns its start.
static char *spell_before(char *end, uint32_t number) {
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

// The first thread stays listed after its end, until the others have ended too.
static bool has_ended(const struct stopper *stopper, uint32_t tid) {
    char path[] = "4294967295/stat", text[128] = "";
    long file =
        KERNEL(openat, stopper->tasks, spell_before(strchr(path, '/'), tid), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return file == -ENOENT || file == -ESRCH;
    long got = KERNEL(read, file, text, sizeof text - 1);
    KERNEL(close, file);
    const char *after_name = strrchr(text, ')');
    return got == -ESRCH || (after_name && (after_name[2] == 'Z' || after_name[2] == 'X'));
}

static bool seize(struct stopper *stopper, uint32_t tid) {
    struct scan *scan = stopper->scan;
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].tid == tid)
            return false;
    long result =
        scan->thread_count < MAX_STOPPED_THREADS ? KERNEL(ptrace, PTRACE_SEIZE, tid) : -E2BIG;
    if (result == 0)
        scan->threads[scan->thread_count++] =
            (struct scanned_thread){tid, .status = THREAD_RUNNING};
    else if (!has_ended(stopper, tid))
        scan_fail(scan, SCAN_RACED, result);
    return result == 0;
}

// True if there were new ones.
static bool seize_all(struct stopper *stopper) {
    struct scan *scan = stopper->scan;
    const char *entries = (const char *)scan->copy;
    bool has_new = false;
    long got = KERNEL(lseek, stopper->tasks, 0, SEEK_SET);
    while (got >= 0 && (got = KERNEL(getdents64, stopper->tasks, entries, COPY_BYTES)) > 0) {
        for (long at = 0; at < got && scan_goes_on(scan);) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);
            has_new |= tid && seize(stopper, tid);
            at += entry->d_reclen;
        }
    }
    if (got < 0)
        scan_fail(scan, SCAN_RACED, got);
    return has_new;
}

static void note_stop(struct scan *scan, struct scanned_thread *thread) {
    struct user_regs_struct registers;
    long result = KERNEL(ptrace, PTRACE_GETREGS, thread->tid, 0, &registers);
    thread->status = result == -ESRCH ? THREAD_GONE : THREAD_STOPPED;
    if (result < 0)
        return scan_fail(scan, SCAN_RACED, result);
    // A few calls, such as epoll_wait, would fail because of the stop. They start again instead.
    if ((long)registers.orig_rax >= 0 && registers.orig_rax != SYS_close &&
        (long)registers.rax == -EINTR)
        KERNEL(ptrace, PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rax),
               RESTART_UNLESS_HANDLED);
    thread->stack_pointer = registers.rsp - RED_ZONE_BYTES;
    thread->thread_pointer = registers.fs_base;
}

static void wait_for_stop(struct stopper *stopper, struct scanned_thread *thread) {
    while (thread->status == THREAD_RUNNING) {
        int status = 0;
        long result = KERNEL(wait4, thread->tid, &status, __WALL | WNOHANG);
        if (result > 0 && WIFSTOPPED(status) && status >> 16 == PTRACE_EVENT_STOP) {
            thread->is_stopped_by_signal = WSTOPSIG(status) != SIGTRAP;
            note_stop(stopper->scan, thread);
        } else if (result > 0 && WIFSTOPPED(status)) {
            // A signal of the program's own has come first. It must not wait for us.
            KERNEL(ptrace, PTRACE_INTERRUPT, thread->tid);
            KERNEL(ptrace, PTRACE_CONT, thread->tid, 0, WSTOPSIG(status));
        } else if (result > 0 || has_ended(stopper, thread->tid)) {
            thread->status = THREAD_GONE;
        } else if (!pause_briefly(stopper)) {
            return;
        }
    }
}

static void stop_running(struct stopper *stopper) {
    struct scan *scan = stopper->scan;
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].status == THREAD_RUNNING)
            KERNEL(ptrace, PTRACE_INTERRUPT, scan->threads[i].tid);
    for (size_t i = 0; i < scan->thread_count; i++)
        wait_for_stop(stopper, &scan->threads[i]);
}

// Through a thread that cannot end meanwhile.
static void open_through_stopped_thread(struct stopper *stopper) {
    struct scan *scan = stopper->scan;
    size_t i = 0;
    while (i < scan->thread_count && scan->threads[i].status != THREAD_STOPPED)
        i++;
    if (i == scan->thread_count)
        return scan_fail(scan, SCAN_CUT_SHORT, ESRCH);
    char name[] = "4294967295";
    uint32_t tid = scan->threads[i].tid;
    if (tid == scan->reader_tid)
        return;
    close_memory(scan);
    open_memory(scan, stopper->tasks, spell_before(name + strlen(name), tid), tid);
    if (scan_goes_on(scan))
        read_memory(scan, &scan->facts, scan->request->facts_address, sizeof scan->facts);
}

// Lets the threads that are in the middle of a realloc run on. False if there are none.
static bool let_reallocs_finish(struct scan *scan) {
    bool has_any = false;
    for (struct scanned_thread *thread = scan->threads; thread < scan->threads + scan->thread_count;
         thread++) {
        if (!is_callers(scan, thread) && is_in_realloc(scan, thread)) {
            KERNEL(ptrace, PTRACE_CONT, thread->tid);
            thread->status = THREAD_RUNNING;
            has_any = true;
        }
    }
    return has_any;
}

void stop_threads(struct scan *scan) {
    long folder = KERNEL(openat, AT_FDCWD, scan->request->folder, O_RDONLY | O_CLOEXEC);
    long tasks = folder < 0 ? folder : KERNEL(openat, folder, "task", O_RDONLY | O_CLOEXEC);
    if (folder >= 0)
        KERNEL(close, folder);
    if (tasks < 0)
        return scan_fail(scan, SCAN_RACED, tasks);
    struct stopper stopper = {scan, (int)tasks, scanner_now_ns() + MAX_STOPPING_NS};
    for (unsigned round = 1; scan_goes_on(scan); round++) {
        // Only a thread that runs can start another.
        do
            stop_running(&stopper);
        while (scan_goes_on(scan) && seize_all(&stopper));
        if (!scan->request->facts_address)
            break; // they are only to be held
        if (scan_goes_on(scan))
            open_through_stopped_thread(&stopper);
        if (!scan_goes_on(scan) || round == MAX_ROUNDS || !let_reallocs_finish(scan))
            break;
        for (unsigned i = 0; i < round; i++)
            pause_briefly(&stopper);
    }
    stop_running(&stopper); // only a stopped thread can be let go
    KERNEL(close, tasks);
}

size_t read_registers(struct scan *scan, const struct scanned_thread *thread) {
    struct user_regs_struct *registers = (struct user_regs_struct *)scan->copy;
    struct iovec vectors = {registers + 1, MAX_VECTOR_STATE_BYTES};
    long result = KERNEL(ptrace, PTRACE_GETREGS, thread->tid, 0, registers);
    // Across a system call, the vector registers hold only what some memcpy has left there.
    if (result < 0 || (long)registers->orig_rax >= 0)
        vectors.iov_len = 0;
    else if (KERNEL(ptrace, PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &vectors) < 0)
        result = KERNEL(ptrace, PTRACE_GETREGSET, thread->tid, NT_PRFPREG, &vectors);
    if (result < 0)
        scan_fail(scan, SCAN_CUT_SHORT, result);
    return result < 0 ? 0 : (sizeof *registers + vectors.iov_len) / SCAN_WORD_BYTES;
}

#else

void stop_threads(struct scan *scan) {
    scan_fail(scan, SCAN_RACED, ENOSYS);
}

size_t read_registers(struct scan *scan, const struct scanned_thread *thread) {
    (void)scan;
    (void)thread;
    return 0;
}

#endif
