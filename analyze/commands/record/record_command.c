// spananalyze record: runs a command under the recorder, and ends as the command did.
#include "analyze/cli/options/recording.h"
#include "analyze/commands/record/preload.h"
#include "analyze/commands/record/written_trace.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/text.h"
#include "collector/format/pending.h"
#include "collector/format/ticks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

static void warn_if_untraceable(const char *name) {
    char *path = find_program(name);
    const char *obstacle = path ? preload_obstacle(path) : NULL;
    if (obstacle)
        print_to_stderr("spananalyze: warning: %s %s, so its allocations cannot be seen", path,
                        obstacle);
    free(path);
}

static void name_the_trace(const char *trace) {
    print_patching_warnings(trace);
    char *quoted = text_quote_for_shell(trace);
    if (may_have_pending_events(trace))
        print_to_stderr("spananalyze: the last events are in %s" PENDING_SUFFIX
                        ": keep it with the trace, or "
                        "join them with 'spananalyze pack'",
                        trace);
    print_to_stderr("spananalyze: wrote %s; read it with: spananalyze %s", trace, quoted);
    free(quoted);
}

static int end_like(int wait_status) {
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0); // our core would overwrite the command's
    signal(number, SIG_DFL);
    raise(number);
    return STATUS_SIGNAL_BASE + number;
}

static int run_record(const struct arguments *arguments, struct error *error) {
    char **program = arguments->program;
    if (!program) {
        error_set(error, "no command was named; usage: spananalyze record [OPTIONS] -- COMMAND...");
        return STATUS_FAILED;
    }
    if (!set_recording_variables(arguments, error) || !preload_recorder(error))
        return STATUS_FAILED;
    warn_if_untraceable(program[0]);

    uint64_t launch_unix_ns =
        read_clock_ns(&(struct clock_source){.get_time = clock_gettime}, CLOCK_REALTIME);
    struct child child;
    if (!child_run(program, STDOUT_FILENO, &child, error))
        return child.start_errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;

    // Neither a closed pipe nor a file-size limit may cost the command's status.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    const char *output = getenv("SPANTRACE_OUTPUT");
    char *trace =
        find_written_trace(output && *output ? output : "trace.zst", child.pid, launch_unix_ns);
    bool is_signalled = WIFSIGNALED(child.wait_status);
    bool is_unsaid = trace && (is_signalled || may_have_pending_events(trace)) &&
                     !append_child_end(trace, &child);
    if (is_signalled) {
        char *ending = describe_wait_status(child.wait_status);
        print_to_stderr("spananalyze: %s %s%s", program[0], ending,
                        is_unsaid ? ", which could not be added to the trace" : "");
        free(ending);
    }
    if (trace)
        name_the_trace(trace);
    else
        print_to_stderr("spananalyze: %s wrote no trace", program[0]);
    free(trace);
    return end_like(child.wait_status);
}

const struct command record_command = {
    .name = "record",
    .summary = "run a command and write its trace",
    .operands = "-- COMMAND...",
    .description = "Preloads libspantrace.so into the command and its descendants. Signals are "
                   "passed on to the command, and its exit status becomes ours.",
    .options = {recording_options, span_options},
    .examples = {{"record -- ./app --port 8080", "write trace.zst"},
                 {"record --span '*Command' -- redis-server", "spans without a rebuild"},
                 {"record -o build.zst -- make -j4", "one trace of a whole process tree"},
                 {"record --cpu 1000 -- ./app", "also find which functions take the time"},
                 {"record --sample 512K --keep 1G -- ./server", "cheap enough to leave on"}},
    .runs_program = true,
    .run = run_record,
};
