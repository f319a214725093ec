// Sentences about a heap's holders.
#include "analyze/model/scans/no_proof.h"
#include "analyze/present/holders/holders.h"

#include <inttypes.h>
#include <string.h>

const char *occasion_phrase(const struct trace_scan *scan) {
    static const char *const phrases[] = {
        [SCAN_AT_EXIT] = "at exit",
        [SCAN_BEFORE_DESTRUCTORS] = "before destructors",
        [SCAN_BY_CALL] = "by spantrace_scan",
        [SCAN_FROM_OUTSIDE] = "by spananalyze scan",
    };
    return phrases[scan->occasion];
}

static char *scan_text(const struct scan_choice *choice, const struct trace_scan *scan) {
    return xasprintf("scan %zu (%s, %s)", scan_number(choice, scan), occasion_phrase(scan),
                     format_duration(scan->time_ns).text);
}

char *holders_subject(const struct holders *holders) {
    const struct scan_choice *choice = &holders->choice;
    const struct trace_process *process =
        &holders->analysis->trace->processes.items[choice->shown->process];
    char *shown = scan_text(choice, choice->shown);
    char *earlier = choice->earlier ? scan_text(choice, choice->earlier) : NULL;
    char *text =
        xasprintf("process %" PRIu32 " (%s) at %s%s%s", process->pid, basename(process->executable),
                  shown, earlier ? ", compared with " : "", earlier ?: "");
    free(shown);
    free(earlier);
    return text;
}

// Of a pid; or with 0 of a process that is still running, and else of the first.
static const struct trace_process *last_image(const struct trace *trace, uint32_t pid) {
    const struct trace_process *found = NULL;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct trace_process *process = &trace->processes.items[i];
        if (!pid && process->end == PROCESS_RUNNING)
            return process;
        if (process->pid == (pid ?: trace->processes.items[0].pid))
            found = process;
    }
    return found;
}

char *why_no_holders(const struct holders *holders) {
    const struct trace *trace = holders->analysis->trace;
    const struct scan_choice *choice = &holders->choice;
    if (holders->analysis->options.pool)
        return xstrdup("a scan shows the holders of the heap, and not of a pool");
    const struct trace_scan *scan =
        choice->scans.count ? choice->scans.items[choice->scans.count - 1] : NULL;
    const struct trace_process *process =
        scan ? &trace->processes.items[scan->process] : last_image(trace, choice->pid);
    if (!process)
        return xstrdup("the trace has no process");
    char *reason = choice->shown ? xstrdup("has a scan that is damaged; record it again")
                   : scan        ? explain_scan(scan)
                                 : explain_absence(trace, process);
    char *text = xasprintf("process %" PRIu32 " (%s) %s", process->pid,
                           basename(process->executable), reason ?: "allocated nothing");
    free(reason);
    return text;
}

void warn_of_raced_scans(const struct holders *holders, struct health *health) {
    const struct trace_scan *scans[] = {holders->choice.earlier, holders->choice.shown};
    for (size_t i = 0; i < COUNT_OF(scans); i++)
        if (scans[i] && scans[i]->outcome == SCAN_RACED)
            health_warn(health, HEALTH_NOTE,
                        "process %" PRIu32 " did not stand still during scan %zu, so some blocks "
                        "may have the wrong holder, or none",
                        holders->choice.pid, scan_number(&holders->choice, scans[i]));
}

static bool shows_kind(const struct holders *holders, const struct outline *outline,
                       const char *kind) {
    for (size_t i = 0; i < outline->rows.count; i++) {
        uint32_t node = outline->rows.items[i].node;
        if (node != NO_ID && node != ROOT_NODE && strcmp(holder_kind(holders, node), kind) == 0)
            return true;
    }
    return false;
}

size_t holder_notes(const struct holders *holders, const struct outline *outline,
                    char *notes[MAX_HOLDER_NOTES]) {
    static const char *const meanings[][2] = {
        {"shared", "[shared by …] is reached from several roots, so it would outlive any one of "
                   "them. A stale pointer in a block can cause that."},
        {"unreachable", "[unreachable] had no pointer from a root; 'spananalyze leaks' says "
                        "whether it is lost."},
        {"unknown", "[unrecorded memory] may be blocks that the trace lacks, so their own holders "
                    "are unknown."},
        {"unscanned", "[out of sight] lies where the scan did not look for blocks."},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (shows_kind(holders, outline, meanings[i][0]))
            notes[count++] = xstrdup(meanings[i][1]);
    if (holders->cut_depth)
        notes[count++] = xasprintf("Paths end after %" PRIu32
                                   " site%s; the last one retains all that is deeper.",
                                   holders->cut_depth, plural(holders->cut_depth));
    return count;
}
