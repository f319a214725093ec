// Puts into words what opening a trace found wrong with the file and with its processes.
#include "analyze/read/opening.h"
#include "analyze/read/patching_reports.h"

#include <errno.h>
#include <string.h>

static bool is_zero(const void *bytes, size_t size) {
    return *(const char *)bytes == 0 && memcmp(bytes, (const char *)bytes + 1, size - 1) == 0;
}

static void check_file(const struct opening *opening) {
    struct trace *trace = opening->trace;
    const struct size_seal *seal = &trace->header.seal;
    const struct loss_mark *loss = &trace->header.loss;
    bool has_seal = seal->check == CHECK_OF(seal);
    // A writer may be changing these two as we read them.
    if (!trace->is_running && ((!has_seal && !is_zero(seal, sizeof *seal)) ||
                               (loss->check != CHECK_OF(loss) && !is_zero(loss, sizeof *loss))))
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "the trace's header is damaged where it records losses");
    uint64_t middle_bytes = trace->damaged_bytes;
    uint64_t tail_bytes = 0;
    if (!trace->is_running && trace->file_bytes > opening->indexed_bytes)
        tail_bytes = trace->file_bytes - opening->indexed_bytes;
    middle_bytes -= tail_bytes;
    if (has_seal && seal->size_bytes > trace->file_bytes)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "the trace was cut short: it has %" PRIu64 " of at least %" PRIu64 " bytes",
                    trace->file_bytes, seal->size_bytes);
    else if (tail_bytes)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "the trace's end is damaged or cut short: skipped its last %" PRIu64 " byte%s",
                    tail_bytes, plural(tail_bytes));
    if (middle_bytes)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "the trace is damaged in %" PRIu64 " place%s: skipped %" PRIu64 " byte%s",
                    opening->damaged_places, plural(opening->damaged_places), middle_bytes,
                    plural(middle_bytes));
}

static void check_loss(struct health *health, const struct loss_mark *loss) {
    static const char *const causes[] = {
        [LOSS_WRITE_FAILED] = "the trace could not be written",
        [LOSS_TRACE_DELETED] = "the trace was deleted, or moved to another file system",
        [LOSS_TRACE_TRUNCATED] = "the trace was truncated",
        [LOSS_REOPEN_FAILED] = "the trace could not be opened again",
        [LOSS_OUT_OF_MEMORY] = "the tracer ran out of memory",
        [LOSS_SIZE_LIMIT] = "the trace reached its size limit, SPANTRACE_MAX_SIZE",
        [LOSS_GAVE_WAY] = "the program reached a limit on its memory, and the tracer gave way",
    };
    if (loss->cause == LOSS_NONE || loss->check != CHECK_OF(loss))
        return;
    bool is_locked_out = loss->cause == LOSS_REOPEN_FAILED && loss->error_number == EACCES;
    health_warn(health, HEALTH_INCOMPLETE, "recording stopped early in process %u: %s%s%s%s",
                loss->pid, loss->cause < COUNT_OF(causes) ? causes[loss->cause] : "unknown cause",
                loss->error_number ? ": " : "",
                loss->error_number ? strerror((int)loss->error_number) : "",
                is_locked_out ? "; start it as the user that it changes to" : "");
}

// Each follows "process 12 (app) ".
struct problem {
    bool is_present;
    enum health_effect effect;
    const char *text;
    const char *about_bypass; // follows the name of what bypassed the hooks
};

enum { PROBLEM_KINDS = 13 };

static struct problem problem_of(const struct trace *trace, const struct trace_process *process,
                                 size_t kind) {
    const struct problem all[] = {
        {process->end == PROCESS_RUNNING && !trace->ends_early, HEALTH_INCOMPLETE,
         "is still running", NULL},
        {process->end == PROCESS_SIGNALLED, HEALTH_INCOMPLETE, NULL,
         NULL}, // the text names the signal
        {process->end == PROCESS_VANISHED, HEALTH_INCOMPLETE,
         "did not exit: it was killed, or the trace stops before its end, or it left by a bare "
         "system call as Go does; 'spananalyze record' notes how a command ends",
         NULL},
        {!process->has_exit_entry && !process->was_salvaged && !trace->has_pending_file,
         HEALTH_INCOMPLETE, "left its last events in the trace's .pending file, which is missing",
         NULL},
        {!process->has_exit_entry && process->has_private_buffer, HEALTH_INCOMPLETE,
         "had buffers outside the .pending file, so its last events are missing", NULL},
        {process->is_placeholder, HEALTH_INCOMPLETE,
         "has events, but the record of its start is lost", NULL},
        {process->flags & PROCESS_OWN_MALLOC, HEALTH_INCOMPLETE,
         "has its own malloc: its allocations could not be seen", NULL},
        {process->bypass == NOTICE_INNER_ALLOCATOR, HEALTH_INCOMPLETE, "uses an allocator inside",
         "whose allocations could not be seen: keep an executable's symbols, link the program "
         "with the allocator's shared library, or add that to LD_PRELOAD"},
        {process->bypass == NOTICE_UNKNOWN_ENTRY_POINT, HEALTH_INCOMPLETE, "calls",
         "which has no hook: its blocks could not be seen"},
        {process->bypass == NOTICE_DEEP_BINDING, HEALTH_INCOMPLETE, "loaded",
         "which calls the C library's malloc directly, as under RTLD_DEEPBIND: its allocations "
         "could not be seen"},
        {process->abandoned_events > 0, HEALTH_INCOMPLETE,
         "jumped out of the tracer from a signal handler, which may lose events", NULL},
        {process->flags & PROCESS_PYTHON_POOLS, HEALTH_NOTE,
         "keeps small objects in Python's own allocator: set PYTHONMALLOC=malloc to see them",
         NULL},
        {process->stacks_differed > 0, HEALTH_NOTE, "has stacks that differ from libunwind's",
         NULL},
    };
    _Static_assert(COUNT_OF(all) == PROBLEM_KINDS, "each is checked");
    return all[kind];
}

// For the end of a sentence about the first of `count` things.
static char *describe_others(uint64_t count) {
    return count > 1 ? xasprintf(" (and %" PRIu64 " more like it)", count - 1) : xstrdup("");
}

static char *describe_problem(const struct trace_process *process, struct problem problem) {
    if (!problem.text)
        return xasprintf("was killed by signal %d (%s)", process->end_code,
                         strsignal(process->end_code));
    if (problem.about_bypass)
        return xasprintf("%s %s, %s", problem.text, basename(process->bypass_subject),
                         problem.about_bypass);
    return xstrdup(problem.text);
}

static void check_processes(struct trace *trace, size_t kind) {
    const struct trace_process *first = NULL;
    uint64_t count = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        if (!trace->processes.items[i].is_outside &&
            problem_of(trace, &trace->processes.items[i], kind).is_present && count++ == 0)
            first = &trace->processes.items[i];
    if (!first)
        return;
    struct problem problem = problem_of(trace, first, kind);
    char *subject = first->is_placeholder
                        ? xstrdup("an unknown process")
                        : xasprintf("process %u (%s)", first->pid, basename(first->executable));
    char *text = describe_problem(first, problem);
    char *others = describe_others(count);
    health_warn(&trace->health, problem.effect, "%s %s%s", subject, text, others);
    free(subject);
    free(text);
    free(others);
}

static char *describe_obstacle(const struct untraced_program *program) {
    if (!program->is_diagnosed)
        return xstrdup(
            "it is static or setuid, LD_PRELOAD was cleared, or it could not open the trace");
    switch (program->obstacle) {
    case OBSTACLE_NO_PRELOAD:
        return xstrdup("LD_PRELOAD was cleared; pass it on, with SPANTRACE_SESSION");
    case OBSTACLE_OTHER_TRACE:
        return xstrdup("SPANTRACE_SESSION was cleared or SPANTRACE_OUTPUT changed, so it writes a "
                       "trace of its own");
    case OBSTACLE_STATIC:
        return xstrdup("it is linked statically; link it dynamically");
    case OBSTACLE_SETUID:
        return xstrdup("it starts with raised privileges, as a setuid program does, and then the "
                       "loader ignores LD_PRELOAD");
    case OBSTACLE_OTHER_MACHINE:
        return xstrdup("it is built for another kind of processor, or for 32 bits");
    case OBSTACLE_LIBRARY_UNREADABLE:
        return xasprintf("user %u cannot read the preloaded libspantrace.so; put it in a folder "
                         "that this user can reach",
                         program->user);
    case OBSTACLE_TRACE_OUT_OF_REACH:
        return xasprintf("user %u cannot open the trace, and the tracer's descriptor had been "
                         "closed; start the program as that user",
                         program->user);
    default:
        return xstrdup("it ended before the tracer had started, or could not open the trace; the "
                       "tracer then names the cause on its standard error");
    }
}

static void check_untraced_programs(struct trace *trace, enum exec_obstacle obstacle) {
    const struct untraced_program *first = NULL;
    uint64_t count = 0;
    for (size_t i = 0; i < trace->untraced.count; i++)
        if (trace->untraced.items[i].obstacle == obstacle && count++ == 0)
            first = &trace->untraced.items[i];
    if (!first)
        return;
    char *cause = describe_obstacle(first);
    char *others = describe_others(count);
    health_warn(&trace->health, HEALTH_INCOMPLETE,
                "process %u ran %s, whose allocations could not be seen: %s%s", first->pid,
                first->path, cause, others);
    free(cause);
    free(others);
}

void check_file_health(const struct opening *opening) {
    struct trace *trace = opening->trace;
    check_loss(&trace->health, &trace->header.loss);
    check_loss(&trace->health, &trace->pending_loss);
    check_file(opening);
    check_clock(trace);
}

void check_trace_health(const struct opening *opening) {
    struct trace *trace = opening->trace;
    if (trace->processes.count == 0)
        health_warn(&trace->health, HEALTH_INCOMPLETE, "the trace holds no process");
    warn_of_patching(trace, &trace->health);
    for (size_t kind = 0; kind < PROBLEM_KINDS; kind++)
        check_processes(trace, kind);

    for (enum exec_obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
        check_untraced_programs(trace, obstacle);
    if (trace->is_running && !trace->ends_early && !trace->health.incomplete)
        health_warn(&trace->health, HEALTH_INCOMPLETE, "the trace is still being written");
}
