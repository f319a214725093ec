// Programs to sample. Each function spins until its thread's CPU clock has moved on by a known
// amount, so the answer holds at any speed and under any load.
#include "testing.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>

enum { SHORT_MS = 100, SAMPLE_SIGNAL = 33, PAINT = 0xa5 };

static NOINLINE long used_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

struct pace {
    long left_us;
    long since_us;
    long repeats; // of the stretch that began then
};

// Reading that clock lets the scheduler switch between two ticks. On a busy machine, a thread that
// did so often could miss every tick. So the work is done in stretches that are longer than one.
static NOINLINE bool plan_stretch(struct pace *pace) {
    enum { STRETCH_US = 10000, MOST_GROWTH = 8 };
    long now_us = used_us(), took_us = pace->repeats ? now_us - pace->since_us : 0;
    pace->left_us -= took_us;
    pace->since_us = now_us;
    long wanted_us = pace->left_us < STRETCH_US ? pace->left_us : STRETCH_US;
    pace->repeats =
        1 + (wanted_us >= MOST_GROWTH * took_us ? MOST_GROWTH * pace->repeats
                                                : pace->repeats * wanted_us / (took_us + 1));
    return pace->left_us > 0;
}

#define REPEAT_FOR_MS(ms)                                                                          \
    for (struct pace pace = {.left_us = (ms)*1000L}; plan_stretch(&pace);)                         \
        for (long left = pace.repeats; left > 0; left--)

// The constant keeps the compiler from merging two of them.
#define SPINNER(name)                                                                              \
    static NOINLINE void name(long ms) {                                                           \
        REPEAT_FOR_MS(ms) __asm__ volatile("" : : "r"(__LINE__));                                  \
    }

SPINNER(parse)
SPINNER(render)
SPINNER(log_line)
SPINNER(spin)
SPINNER(spin_elsewhere)

static NOINLINE void serve(long render_ms) {
    spantrace_begin("request");
    parse(300);
    spantrace_begin("page");
    render(render_ms);
    spantrace_end();
    spantrace_end();
}

static void shares(void) {
    serve(200);
    usleep(100000);
    log_line(100);
}

static void without_spans(void) {
    parse(200);
    render(getenv("SLOWER") ? 300 : 100);
}

static NOINLINE void read_zeros(void) {
    static char buffer[1 << 20];
    FILE *zeros = fopen("/dev/zero", "r");
    REPEAT_FOR_MS(2 * SHORT_MS) CHECK(read(fileno(zeros), buffer, sizeof buffer) > 0);
    fclose(zeros);
}

static void in_kernel(void) {
    read_zeros();
    spin(SHORT_MS);
}

static void in_vdso(void) {
    struct timespec now;
    REPEAT_FOR_MS(SHORT_MS) {
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

// A block behind it keeps this one from growing in place, so realloc copies it.
static NOINLINE void move_blocks(void) {
    enum { BYTES = 48 << 10 };
    REPEAT_FOR_MS(2 * SHORT_MS) {
        void *block = keep(malloc(BYTES)), *behind = keep(malloc(BYTES));
        free(realloc(block, 2 * (size_t)BYTES));
        free(behind);
    }
}

static void in_realloc(void) {
    spantrace_begin("moving");
    move_blocks();
    spantrace_end();
    spin(SHORT_MS);
}

static void in_hooks(void) {
    REPEAT_FOR_MS(2 * SHORT_MS) {
        spantrace_begin("empty");
        spantrace_end();
    }
}

static void *block_all_and_spin(void *unused) {
    sigset_t all, pending;
    memset(&all, 0xff, sizeof all);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    parse(SHORT_MS);
    struct signalfd_siginfo taken;
    CHECK(read(signalfd(-1, &all, SFD_NONBLOCK), &taken, sizeof taken) == -1 && errno == EAGAIN);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);
    CHECK(sigpending(&pending) == 0 && *(uint64_t *)&pending == 0);
    sigemptyset(&all);
    CHECK(ppoll(NULL, 0, &(struct timespec){0, 1000}, &all) == 0);
    return unused;
}

static int spin_in_c11_thread(void *unused) {
    (void)unused;
    render(SHORT_MS);
    return 7;
}

static void *keep_changing_user(void *unused) {
    for (int i = 0; i < 20; i++)
        CHECK(setuid(getuid()) == 0); // signals every thread
    return unused;
}

static void threads(void) {
    thrd_t c11_thread;
    int result = 0;
    CHECK(thrd_create(&c11_thread, spin_in_c11_thread, NULL) == thrd_success);
    join_thread(start_thread(block_all_and_spin, NULL));
    pthread_t changing = start_thread(keep_changing_user, NULL);
    spin(SHORT_MS);
    join_thread(changing);
    CHECK(thrd_join(c11_thread, &result) == thrd_success && result == 7);
}

static void *do_nothing(void *unused) {
    return unused;
}

static int count_lines(const char *path, const char *start) {
    char line[512];
    int count = 0;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        count += strncmp(line, start, strlen(start)) == 0;
    return count;
}

static void many_threads(void) {
    join_thread(start_thread(do_nothing, NULL));
    int mappings = count_lines("/proc/self/maps", "");
    for (int i = 0; i < 500; i++)
        join_thread(start_thread(do_nothing, NULL));
    CHECK(count_lines("/proc/self/timers", "ID:") <= 1);
    CHECK(count_lines("/proc/self/maps", "") < mappings + 20);
}

static void family(void) {
    spantrace_begin("forking");
    parse(SHORT_MS);
    pid_t child = fork();
    if (child == 0) {
        render(SHORT_MS);
        execl("/proc/self/exe", "cpu_cases", "after_exec", NULL);
    }
    expect_success(child);
    spantrace_end();
}

static void after_exec(void) {
    spin(SHORT_MS);
}

// Most of its time is in the kernel, on the way into calls that wait.
static void waits(void) {
    enum { WATCHED = 900 };
    static struct pollfd watched[WATCHED];
    int ends[2], epoll = epoll_create1(0);
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < WATCHED; i++)
        watched[i] = (struct pollfd){ends[0], POLLIN, 0};
    const struct timespec moment = {0, 1000};
    sigset_t none;
    sigemptyset(&none);
    for (int round = 0; round < 4000; round++) {
        CHECK(ppoll(watched, WATCHED, &moment, &none) == 0);
        CHECK(round % 8 || nanosleep(&moment, NULL) == 0);
        CHECK(round % 200 || epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) == 0);
    }
    spin(SHORT_MS);
}

static volatile sig_atomic_t profile_ticks, own_timer_ticks;

static void count_tick(int number) {
    profile_ticks += number == SIGPROF;
    own_timer_ticks += number != SIGPROF;
}

static void own_timers(void) {
    struct sigaction action;
    for (int number = 1; number <= SIGRTMAX; number++)
        CHECK(sigaction(number, NULL, &action) == -1 || action.sa_handler == SIG_DFL);
    signal(SIGPROF, count_tick);
    signal(SIGRTMAX, count_tick);
    spin(SHORT_MS);
    CHECK(profile_ticks == 0 && own_timer_ticks == 0);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX};
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL) == 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL) == 0);
    while (profile_ticks < 5 || !own_timer_ticks)
        spin_elsewhere(1);
    CHECK(own_timer_ticks == 1);
}

// Its timer expires at the same ticks as the recorder's, and its signal goes first.
static void own_profiler(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = getpid();
    signal(SIGPROF, count_tick);
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 1000000}, {0, 1000000}}, NULL) == 0);
    spin(SHORT_MS);
    CHECK(profile_ticks > 0);
}

// As a sandbox's launcher does, past the C library's refusal.
static void resets_every_signal(void) {
    for (int number = 1; number <= SIGRTMAX; number++)
        syscall(SYS_rt_sigaction, number, (uint64_t[4]){0}, NULL, sizeof(uint64_t));
    spin(SHORT_MS);
}

static void blocks_past_libc(void) {
    uint64_t all = UINT64_MAX, before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    spin_elsewhere(2 * SHORT_MS);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    spin(SHORT_MS);
}

#ifdef __x86_64__
// Past the recorder's hook too.
static void shows_handler(void) {
    void *action[4] = {0};
    register long size __asm__("r10") = sizeof(uint64_t);
    long result = SYS_rt_sigaction;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SAMPLE_SIGNAL), "S"(0), "d"(action), "r"(size)
                     : "rcx", "r11", "memory");
    Dl_info module;
    bool is_ours = dladdr(action[0], &module) && strstr(module.dli_fname, "libspantrace");
    puts(is_ours ? "the recorder's" : "not the recorder's");
}
#endif

static void gets_the_signal(void) {
    spin(20);
    kill(getpid(), SAMPLE_SIGNAL);
}

static char *painted(size_t size_bytes) {
    char *bytes =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(bytes, PAINT, size_bytes);
}

static size_t untouched_bytes(const char *bytes) {
    size_t count = 0;
    while (bytes[count] == (char)PAINT)
        count++;
    return count;
}

static void run_fiber(void) {
    spin_elsewhere(SHORT_MS);
}

// The kernel's frame for a signal alone takes more than 1 KiB.
static void small_fiber(void) {
    enum { STACK_BYTES = 8 << 10, NEEDED_BYTES = 600 };
    static ucontext_t fiber, back;
    char *stack = painted(STACK_BYTES);
    spin(1); // binds the functions that the fiber calls
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    fiber.uc_link = &back;
    makecontext(&fiber, run_fiber, 0);
    swapcontext(&back, &fiber);
    CHECK(untouched_bytes(stack) > STACK_BYTES - NEEDED_BYTES);
}

static char *handlers_place;
static size_t untouched_in_handler;
static stack_t own_stack;

static void spin_in_handler(int number) {
    (void)number;
    handlers_place = __builtin_frame_address(0);
    spin_elsewhere(SHORT_MS);
    untouched_in_handler = untouched_bytes(own_stack.ss_sp);
}

static void raise_on_own_stack(size_t size_bytes) {
    stack_t found;
    CHECK(sigaltstack(NULL, &found) == 0 && found.ss_flags == SS_DISABLE);
    struct sigaction action = {.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    own_stack = (stack_t){.ss_sp = painted(size_bytes), .ss_size = size_bytes};
    CHECK(sigaltstack(&own_stack, &found) == 0 && found.ss_flags == SS_DISABLE);
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && *(uint64_t *)&action.sa_mask == 0);
    spin(1);
    raise(SIGUSR1);
    CHECK((size_t)(handlers_place - (char *)own_stack.ss_sp) < size_bytes);
    parse(SHORT_MS);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &found) == 0 &&
          found.ss_sp == own_stack.ss_sp);
    CHECK(sigaltstack(NULL, &found) == 0 && found.ss_flags == SS_DISABLE);
    render(SHORT_MS);
}

static void roomy_signal_stack(void) {
    raise_on_own_stack(64 << 10);
}

static void small_signal_stack(void) {
    raise_on_own_stack(12 << 10);
    CHECK((char *)own_stack.ss_sp + untouched_in_handler > handlers_place - 600);
}

static void tiny_signal_stack(void) {
    stack_t tiny = {.ss_sp = painted(2048), .ss_size = 2048};
    if (sigaltstack(&tiny, NULL) != 0)
        _exit(STATUS_UNSUPPORTED);
    spin_elsewhere(2 * SHORT_MS);
    CHECK(untouched_bytes(tiny.ss_sp) >= tiny.ss_size);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    spin(SHORT_MS);
}

static NOINLINE void spin_with_lost_block(void) {
    void *block = malloc(1234);
    REPEAT_FOR_MS(SHORT_MS / 2) {
        keep(block);
    }
}

// The last sample has the block's address among its registers.
static void loses_a_block(void) {
    if (getenv("OWN_SIGNAL_STACK"))
        CHECK(sigaltstack(&(stack_t){.ss_sp = painted(64 << 10), .ss_size = 64 << 10}, NULL) == 0);
    spin_with_lost_block();
    wipe_stack();
}

#ifdef __x86_64__
static atomic_int ready_count;

static void *hold_in_register(void *unused) {
    void *block = malloc(4321);
    wipe_stack();
    ready_count++;
    __asm__ volatile("1: jmp 1b" : : "a"(block));
    return unused;
}

// A queue of signals like the timer's keeps the thread inside one sample after another.
static void keep_sampling(pthread_t thread) {
    clockid_t clock;
    pthread_getcpuclockid(thread, &clock);
    siginfo_t info = {.si_signo = SAMPLE_SIGNAL, .si_code = SI_TIMER};
    for (int i = 0; i < 10000; i++)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), ~(clock >> 3), SAMPLE_SIGNAL, &info);
}

static void scanned_inside_sample(void) {
    pthread_t holder = start_thread(hold_in_register, NULL);
    while (!ready_count)
        sched_yield();
    keep_sampling(holder);
}
#endif

static pthread_barrier_t all_started;
static int wake_ends[2];

// The long way into the call gives a tick the time to fall there.
static void *wait_for_byte(void *count) {
    struct pollfd *watched = calloc((size_t)count, sizeof *watched);
    for (size_t i = 0; i < (size_t)count; i++)
        watched[i] = (struct pollfd){wake_ends[0], POLLIN, 0};
    pthread_barrier_wait(&all_started);
    while (poll(watched, (size_t)count, -1) <= 0)
        dprintf(STDOUT_FILENO, "%m\n");
    free(watched);
    return NULL;
}

static void scanned_while_waiting(void) {
    pthread_t waiters[24];
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max < 10000 ? files.rlim_max : 10000;
    CHECK(setrlimit(RLIMIT_NOFILE, &files) == 0 && pipe(wake_ends) == 0);
    pthread_barrier_init(&all_started, NULL, 25);
    for (int i = 0; i < 24; i++)
        waiters[i] = start_thread(wait_for_byte, (void *)files.rlim_cur);
    pthread_barrier_wait(&all_started);
    spin(SHORT_MS / 2);
    for (int i = 0; i < 10; i++) {
        spantrace_scan();
        spin(2);
    }
    CHECK(write(wake_ends[1], "", 1) == 1);
    for (int i = 0; i < 24; i++)
        join_thread(waiters[i]);
}

int main(int argc, char **argv) {
    SCENARIO(shares);
    SCENARIO(without_spans);
    SCENARIO(in_kernel);
    SCENARIO(in_vdso);
    SCENARIO(in_realloc);
    SCENARIO(in_hooks);
    SCENARIO(threads);
    SCENARIO(many_threads);
    SCENARIO(family);
    SCENARIO(after_exec);
    SCENARIO(waits);
    SCENARIO(own_timers);
    SCENARIO(own_profiler);
    SCENARIO(resets_every_signal);
    SCENARIO(blocks_past_libc);
    SCENARIO(gets_the_signal);
    SCENARIO(small_fiber);
    SCENARIO(roomy_signal_stack);
    SCENARIO(small_signal_stack);
    SCENARIO(tiny_signal_stack);
    SCENARIO(loses_a_block);
    SCENARIO(scanned_while_waiting);
#ifdef __x86_64__
    SCENARIO(shows_handler);
    SCENARIO(scanned_inside_sample);
#endif
    return 2;
}
