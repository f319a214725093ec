#include "collector/cpu_threads.h"

#include "collector/cpu_signal.h"
#include "collector/file/restatement.h"
#include "collector/stack/sample_walk.h"
#include "collector/system/aside.h"
#include "collector/system/text.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/utsname.h>

enum {
    // A handler of the host's that asks for an alternate stack, and has none, runs on this one too.
    SIGNAL_STACK_BYTES = 256 << 10,
    // The kernel's frame takes 3.3 KiB with AVX-512. It refuses a stack too small for more.
    LEAST_HOST_STACK_BYTES = 4 << 10,
    // Enough for a sample on top of a handler of the host's.
    ROOMY_HOST_STACK_BYTES = 32 << 10,
    // The kernel's name for the calling thread's time in user code.
    THREAD_USER_CLOCK = -3,
    MAX_SUMMONSES = 4096, // further threads are sampled from their first event
    SUMMONS_DELAY_NS = 500000,
};

struct thread_area {
    struct pool_item item;
    struct thread_samples samples;
    _Alignas(LARGEST_PAGE_BYTES) char guard[LARGEST_PAGE_BYTES];
    char stack[SIGNAL_STACK_BYTES - OWN_STACK_LINK_BYTES];
    char link[OWN_STACK_LINK_BYTES]; // 0, so a scan takes all of the thread's stack for a root
};

static struct pool areas;
static pthread_key_t thread_end_key;
static clockid_t thread_clock;
static _Atomic bool has_reported_failure;
static int summonses[MAX_SUMMONSES] LARGE; // timers
static size_t summons_count;

static __thread struct {
    struct thread_area *area;
    int timer;
    uint64_t started_in; // the key of a recording
    bool is_running;
} own;

struct thread_samples *cpu_thread_samples(void) {
    return own.area ? &own.area->samples : NULL;
}

struct address_range cpu_thread_signal_stack(void) {
    return own.area ? (struct address_range){(uintptr_t)own.area->stack, sizeof own.area->stack}
                    : (struct address_range){0};
}

uint64_t cpu_thread_time_ns(void) {
    struct timespec now = {0};
    KERNEL(clock_gettime, thread_clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

bool cpu_clock_is_user_only(void) {
    return thread_clock == THREAD_USER_CLOCK;
}

// Since Linux 5.10 a CPU timer sends its signal as the thread returns to user code. Before, it did
// so at the tick, and a system call that was about to wait then failed with EINTR.
static clockid_t choose_clock(void) {
    struct utsname system = {0};
    KERNEL(uname, &system);
    const char *cursor = system.release;
    uint64_t major = 0, minor = 0;
    if (text_take_number(&cursor, 10, &major) && *cursor++ == '.')
        text_take_number(&cursor, 10, &minor);
    return major > 5 || (major == 5 && minor >= 10) ? CLOCK_THREAD_CPUTIME_ID : THREAD_USER_CLOCK;
}

static void report_failure(void *error) {
    if (!atomic_exchange(&has_reported_failure, true))
        state_notice(NOTICE_CPU_NOT_SAMPLED, (uint64_t) - *(long *)error);
}

static void check(long result) {
    if (result < 0)
        run_aside(report_failure, &result);
}

static void set_running(bool is_running) {
    is_running &= process.settings.cpu_hz != 0;
    if (is_running == own.is_running)
        return;
    uint64_t period_ns = is_running ? NS_PER_SECOND / process.settings.cpu_hz : 0;
    struct timespec period = {(time_t)(period_ns / NS_PER_SECOND),
                              (long)(period_ns % NS_PER_SECOND)};
    if (is_running)
        own.area->samples.counted_until_ns = cpu_thread_time_ns();
    own.is_running = is_running;
    check(KERNEL(timer_settime, own.timer, 0, (&(struct itimerspec){period, period}), NULL));
}

// Runs the timer if the thread has, or can be given, an alternate stack with room for a sample.
static void follow_signal_stack(void) {
    stack_t stack = {0};
    long result = KERNEL(sigaltstack, NULL, &stack);
    if (result == 0 && stack.ss_flags & SS_DISABLE) {
        stack = (stack_t){.ss_sp = own.area->stack, .ss_size = sizeof own.area->stack};
        result = KERNEL(sigaltstack, &stack, NULL);
    }
    check(result);
    if (result == 0 && stack.ss_size < ROOMY_HOST_STACK_BYTES)
        sample_signal_avoid_handlers();
    set_running(result == 0 && stack.ss_size >= LEAST_HOST_STACK_BYTES);
}

int cpu_thread_set_host_stack(const stack_t *stack, stack_t *old_stack,
                              int (*real_call)(const stack_t *stack, stack_t *old_stack)) {
    stack_t wanted = {0};
    // After vfork, the variables are the parent's.
    bool follows = stack && own.area && kernel_pid() == process.pid;
    if (follows && (!host_copy(&wanted, (uintptr_t)stack, sizeof wanted) ||
                    wanted.ss_size < LEAST_HOST_STACK_BYTES))
        set_running(false);
    int result = real_call(stack, old_stack);
    if (result == 0 && old_stack && own.area && old_stack->ss_sp == own.area->stack)
        *old_stack = (stack_t){.ss_flags = SS_DISABLE};
    if (follows)
        follow_signal_stack();
    return result;
}

static void give_area_back(void) {
    stack_t stack = {0};
    // An area that the kernel may still use is not given to another thread.
    bool is_unused = KERNEL(sigaltstack, NULL, &stack) == 0 &&
                     (stack.ss_sp != own.area->stack ||
                      KERNEL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    struct thread_area *area = own.area;
    own.area = NULL;
    signal_fence();
    if (is_unused)
        pool_give_back(&area->item);
}

static void start_timer(void) {
    struct sigevent event = {.sigev_signo = SAMPLE_SIGNAL, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = (pid_t)kernel_tid();
    own.is_running = false;
    thread_samples_reset(&own.area->samples);
    long result = KERNEL(timer_create, thread_clock, &event, &own.timer);
    check(result);
    if (result == 0)
        follow_signal_stack();
    else
        give_area_back();
}

void cpu_thread_start(void) {
    if (own.started_in == process.key || !process.recording || !thread_clock ||
        !process.settings.cpu_hz)
        return;
    own.started_in = process.key;
    sample_signal_reclaim();
    if (own.area) { // from an earlier attachment
        set_running(false);
        thread_samples_reset(&own.area->samples);
        return follow_signal_stack();
    }
    own.area = pool_take(&areas, sizeof *own.area);
    if (!own.area)
        return check(-ENOMEM);
    if (!own.area->item.is_set_up)
        KERNEL(mprotect, own.area->guard, sizeof own.area->guard, PROT_NONE);
    own.area->item.is_set_up = true;
    pthread_setspecific(thread_end_key, own.area);
    start_timer();
}

void cpu_thread_stop(void) {
    if (own.area)
        set_running(false);
}

static void end_thread(void *unused) {
    (void)unused;
    // After a fork that went unnoticed, the timer's number is not ours.
    if (!own.area || kernel_pid() != process.pid)
        return;
    KERNEL(timer_delete, own.timer);
    cpu_samples_end_thread();
    give_area_back();
}

static void announce(void *unused) {
    (void)unused;
    state_notice(NOTICE_CPU_SAMPLED, process.settings.cpu_hz);
}

void cpu_threads_start(void) {
    run_aside(announce, NULL);
    long result = thread_clock ? 0 : -pthread_key_create(&thread_end_key, end_thread);
    if (result == 0)
        result = thread_end_key < KEYS_WITHOUT_ALLOCATION ? sample_signal_claim() : -EAGAIN;
    check(result);
    if (result < 0)
        return;
    sample_walk_start();
    thread_clock = choose_clock();
    KERNEL(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){SAMPLE_SIGNAL_BIT}, NULL, sizeof(uint64_t));
    cpu_thread_start();
}

// The kernel's name for the CPU time of any thread of the process, of the same kind as ours.
static clockid_t clock_of(uint32_t tid) {
    enum { KIND_BITS = 3, PER_THREAD = 4, SCHEDULED = 2, USER = 1 };
    return (clockid_t)(~tid << KIND_BITS | PER_THREAD |
                       (cpu_clock_is_user_only() ? USER : SCHEDULED));
}

static void summon(uint32_t tid) {
    struct sigevent event = {{.sival_int = SUMMONS}, SAMPLE_SIGNAL, SIGEV_THREAD_ID, {{0}}};
    event._sigev_un._tid = (pid_t)tid;
    int *timer = &summonses[summons_count];
    if (summons_count == MAX_SUMMONSES || KERNEL(timer_create, clock_of(tid), &event, timer) < 0)
        return;
    summons_count++;
    // Not sooner, or it could fire at once, in the middle of a call that the thread waits in.
    KERNEL(timer_settime, *timer, 0, (&(struct itimerspec){.it_value = {0, SUMMONS_DELAY_NS}}),
           NULL);
}

void cpu_threads_summon_others(void) {
    _Alignas(struct dirent64) char entries[4096];
    struct descriptor_use tasks = descriptor_open_at(AT_FDCWD, "/proc/self/task", O_RDONLY);
    for (long got;
         thread_clock && (got = KERNEL(getdents64, tasks.fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < got; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            uint64_t tid = 0;
            if (text_take_number(&name, 10, &tid) && (long)tid != kernel_tid())
                summon((uint32_t)tid);
        }
    }
    descriptor_done(tasks);
}

void cpu_thread_answer_summons(void *context) {
    stack_t *restored = &((ucontext_t *)context)->uc_stack; // as the handler returns
    int saved_errno = errno;
    cpu_thread_start();
    if (own.area && restored->ss_flags & SS_DISABLE)
        *restored = (stack_t){.ss_sp = own.area->stack, .ss_size = sizeof own.area->stack};
    errno = saved_errno;
}

void cpu_threads_stop(void) {
    while (summons_count)
        KERNEL(timer_delete, summonses[--summons_count]);
}

// A child has the forking thread's alternate stack, but no timer.
void cpu_threads_after_fork(void) {
    has_reported_failure = false;
    announce(NULL);
    if (own.area) {
        own.started_in = process.key;
        start_timer();
    } else {
        cpu_thread_start();
    }
}

void cpu_threads_lose_timers(void) {
    summons_count = 0;
    if (own.area && !(process.recording && process.settings.cpu_hz))
        give_area_back();
}

void cpu_threads_unlock(void) {
    pool_unlock(&areas, sizeof(struct thread_area));
}
