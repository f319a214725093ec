// timed_span NAME: prints the least and the most that its one span can have taken, in nanoseconds.
// With FAST_CLOCK=1 its own clock_gettime runs a thousand times too fast.
#include "testing.h"

#include <sys/syscall.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (getenv("FAST_CLOCK"))
        *now = (struct timespec){now->tv_sec * 1000 + now->tv_nsec / 1000000, 0};
    return result;
}

static long now_ns(void) {
    struct timespec now;
    CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC_RAW, &now) == 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv) {
    long before_ns = now_ns();
    spantrace_begin(argv[argc - 1]);
    long start_ns = now_ns();
    usleep(20000);
    long least_ns = now_ns() - start_ns;
    spantrace_end();
    printf("%s %ld %ld\n", argv[argc - 1], least_ns, now_ns() - before_ns);
    return 0;
}
