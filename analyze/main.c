// spananalyze: parses the command line, runs one command, and prints its error if it has one.
#include "analyze/cli/help.h"
#include "analyze/cli/parse.h"
#include "analyze/cli/remarks.h"
#include "analyze/model/patching/plan.h"
#include "analyze/present/output/output_size.h"
#include "analyze/present/output/progress.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/memory_guard.h"
#include "collector/format/patching.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int perform(const struct invocation *invocation, struct error *error) {
    if (invocation->action == ACTION_RUN)
        return invocation->command->run(&invocation->arguments, error);
    if (invocation->action == ACTION_VERSION)
        puts("spananalyze " SPANTRACE_VERSION);
    else if (invocation->command_was_named)
        print_command_help(invocation->command);
    else
        print_program_help();
    return STATUS_DONE;
}

// A reader that has seen enough, such as `head`, is no error.
static bool flush_output(struct error *error) {
    errno = EIO;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    int cause = errno;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (cause == EPIPE || (poll(&output, 1, 0) > 0 && output.revents & POLLERR))
        return true;
    return FAIL(error, "cannot write the output: %s", strerror(cause));
}

// The recorder has started us with every signal blocked.
static int plan_for_recorder(char **words, int word_count) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return write_patch_plan(words, word_count, false, stdout) ? STATUS_DONE : STATUS_FAILED;
}

int main(int argc, char **argv) {
    guard_stack(__builtin_frame_address(0));
    if (argc > 1 && strcmp(argv[1], PLAN_OPTION) == 0)
        return plan_for_recorder(argv, argc);
    stdout = open_counted_stream(STDOUT_FILENO); // glibc allows this
    struct error error = {""};
    struct invocation invocation;
    int status = STATUS_FAILED;
    if (parse_command_line(argv + (argc > 0), &invocation, &error))
        status = perform(&invocation, &error);
    progress_end();
    if (!flush_output(&error))
        status = STATUS_FAILED;
    if (status != STATUS_FAILED)
        print_remarks(invocation.command, &invocation.arguments);
    invocation_release(&invocation);
    if (error.message[0])
        print_to_stderr("spananalyze: %s", error.message);
    return status;
}
