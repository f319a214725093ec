// hybrid_cores COMMAND...: acts out a processor with two kinds of core, whose counters the kernel
// knows as types 4 and 10. The first two cores that the test may use are one of each, and every
// hardware event counts page faults. As on the real thing, an event without a type gets the first.
#include "tracee.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { SECOND_TYPE = 10 };

static int cores[2];

static void visit(pid_t thread, struct user_regs_struct *registers) {
    char *attributes = (char *)registers->rdi;
    if (registers->orig_rax != SYS_perf_event_open)
        return;
    long type_and_size = ptrace(PTRACE_PEEKDATA, thread, attributes, 0);
    char *config = attributes + offsetof(struct perf_event_attr, config);
    if ((int)type_and_size != PERF_TYPE_HARDWARE)
        return;
    registers->rdx = cores[ptrace(PTRACE_PEEKDATA, thread, config, 0) >> 32 == SECOND_TYPE];
    ptrace(PTRACE_POKEDATA, thread, attributes, type_and_size | PERF_TYPE_SOFTWARE);
    ptrace(PTRACE_POKEDATA, thread, config, PERF_COUNT_SW_PAGE_FAULTS);
}

// Takes 100 page faults on the first core and 900 on the second.
static void fault_on_both(void) {
    enum { PAGE_BYTES = 4096 };
    static _Alignas(PAGE_BYTES) char pages[1000][PAGE_BYTES];
    madvise(pages, sizeof pages, MADV_NOHUGEPAGE);
    SPANTRACE_SCOPE("work");
    for (int i = 0; i < 1000; i++) {
        cpu_set_t core = {0};
        CPU_SET(cores[i >= 100], &core);
        CHECK((i != 0 && i != 100) || sched_setaffinity(0, sizeof core, &core) == 0);
        *(volatile char *)pages[i] = 1;
    }
}

int main(int argc, char **argv) {
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    if (CPU_COUNT(&allowed) < 2)
        return STATUS_UNSUPPORTED;
    for (int core = 0, found = 0; found < 2; core++)
        if (CPU_ISSET(core, &allowed))
            cores[found++] = core;
    SCENARIO(fault_on_both);
    return run_tracee(argv + 1, visit);
}
