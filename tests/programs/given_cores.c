// Preloaded, it tells a program that it may use as many cores as CORES says.
#include <sched.h>
#include <stdlib.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cores) {
    (void)pid;
    const char *count = getenv("CORES");
    CPU_ZERO_S(size, cores);
    for (long core = count ? strtol(count, NULL, 10) : 1; core-- > 0;)
        CPU_SET_S(core, size, cores);
    return 0;
}
