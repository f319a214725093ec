// failing_call N ERRNO COMMAND...: makes the Nth system call of libspantrace.so fail, in whichever
// process of the command that is. Writes that call's number, or -1, to the file "failed".
#include "tracee.h"

static long calls_left;
static long error_number;
static long failed_call = -1;
static pid_t failing_thread;

static bool is_in_recorder(pid_t thread, unsigned long address) {
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/maps", thread);
    FILE *maps = fopen(line, "r");
    bool found = false;
    for (unsigned long start, end; maps && !found && fgets(line, sizeof line, maps);)
        found = strstr(line, "libspantrace.so") && sscanf(line, "%lx-%lx", &start, &end) == 2 &&
                address >= start && address < end;
    if (maps)
        fclose(maps);
    return found;
}

static void visit(pid_t thread, struct user_regs_struct *registers) {
    if (thread == failing_thread) {
        registers->rax = -error_number;
        failing_thread = 0;
    } else if (calls_left > 0 && is_in_recorder(thread, registers->rip) && --calls_left == 0) {
        failed_call = (long)registers->orig_rax;
        failing_thread = thread;
        registers->orig_rax = -1;
    }
}

int main(int argc, char **argv) {
    CHECK(argc > 3);
    calls_left = atol(argv[1]);
    error_number = atol(argv[2]);
    int status = run_tracee(argv + 3, visit);
    FILE *report = fopen("failed", "w");
    CHECK(report && fprintf(report, "%ld", failed_call) > 0 && fclose(report) == 0);
    return status;
}
