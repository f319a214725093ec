// A library that gives the recorder a clock which only the program moves, so that a trace has the
// same times on any machine and under any load. See steady_clock() in tests/e2e/checks.py.
//
// Each reading passes STEADY_CLOCK_STEP_NS of wall and CPU time. usleep passes wall time alone, and
// returns at once. The wall time is kept in STEADY_CLOCK_FILE, for all processes. Where the
// recorder is loaded, other code still reads the real clocks, except through clock().
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000, MICROSECOND_NS = 1000, START_UNIX_S = 1700000000 };

static _Atomic uint64_t *wall_ns;
static _Atomic uint64_t *process_cpu_ns;
static __thread __attribute__((tls_model("initial-exec"))) uint64_t thread_cpu_ns;
static uint64_t step_ns;
static uintptr_t recorder_start, recorder_end = UINTPTR_MAX;

static int find_recorder(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!strstr(module->dlpi_name, "libspantrace.so"))
        return 0;
    recorder_start = module->dlpi_addr;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD)
            recorder_end = module->dlpi_addr + part->p_vaddr + part->p_memsz;
    return 1;
}

// Not through getenv: a shell replaces it, and the first reading may come before `environ` is set.
static const char *setting(const char *prefix) {
    static char variables[1 << 16];
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/environ", O_RDONLY);
    long size = syscall(SYS_read, file, variables, sizeof variables - 1);
    syscall(SYS_close, file);
    for (const char *each = variables; each < variables + size; each += strlen(each) + 1)
        if (strncmp(each, prefix, strlen(prefix)) == 0)
            return each + strlen(prefix);
    abort();
}

// By system call, so that the recorder does not take it for the program's mapping.
static void *map_counter(int flags, long file) {
    long address =
        syscall(SYS_mmap, NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, flags, file, 0);
    if (address == -1)
        abort();
    return (void *)address;
}

__attribute__((constructor)) static void start(void) {
    if (wall_ns)
        return;
    step_ns = strtoull(setting("STEADY_CLOCK_STEP_NS="), NULL, 10);
    long file = syscall(SYS_openat, AT_FDCWD, setting("STEADY_CLOCK_FILE="), O_RDWR);
    wall_ns = map_counter(MAP_SHARED, file);
    syscall(SYS_close, file);
    process_cpu_ns = map_counter(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    syscall(SYS_madvise, process_cpu_ns, sizeof(uint64_t), MADV_WIPEONFORK);
    dl_iterate_phdr(find_recorder, NULL);
}

static void take_step(void) {
    start();
    *wall_ns += step_ns;
    *process_cpu_ns += step_ns;
    thread_cpu_ns += step_ns;
}

static uint64_t value_ns(clockid_t clock) {
    switch (clock) {
    case CLOCK_PROCESS_CPUTIME_ID:
        return *process_cpu_ns;
    case CLOCK_THREAD_CPUTIME_ID:
        return thread_cpu_ns;
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
        return *wall_ns + (uint64_t)START_UNIX_S * SECOND_NS;
    default:
        return *wall_ns + SECOND_NS;
    }
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    start();
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    if (caller < recorder_start || caller >= recorder_end)
        return (int)syscall(SYS_clock_gettime, clock, now);
    take_step();
    uint64_t time_ns = value_ns(clock);
    *now = (struct timespec){(time_t)(time_ns / SECOND_NS), (long)(time_ns % SECOND_NS)};
    return 0;
}

clock_t clock(void) {
    take_step();
    return (clock_t)(*process_cpu_ns / MICROSECOND_NS);
}

int usleep(useconds_t duration_us) {
    start();
    *wall_ns += (uint64_t)duration_us * MICROSECOND_NS;
    return 0;
}
