#include "analyze/model/scans/no_proof.h"

#include <string.h>

char *explain_scan(const struct trace_scan *scan) {
    static const char *const reasons[SCAN_OUTCOME_COUNT] = {
        [SCAN_WHOLE] = "was scanned outside the chosen time",
        [SCAN_TURNED_OFF] = "was not scanned, since SPANTRACE_SCAN is off",
        [SCAN_TOO_LARGE] = "was too large to scan unasked: over 1 GiB; record with --scan all",
        [SCAN_TOO_MANY_POINTERS] = "was not scanned, since that would have made the trace much "
                                   "larger; record with --scan all",
        [SCAN_IN_SANDBOX] = "was not scanned, since its own seccomp filter might kill it for that; "
                            "record with --scan all",
    };
    const char *cause = scan->error_number ? strerror(scan->error_number) : "it was interrupted";
    if (scan->error_number == EXDEV)
        cause = "its children would start in another pid namespace, so none could stop its threads";
    if (scan->outcome == SCAN_CUT_SHORT)
        return xasprintf("has a scan that was cut short: %s",
                         scan->error_number == EFBIG ? "the trace is near its size limit" : cause);
    if (scan->outcome != SCAN_RACED)
        return xstrdup(reasons[scan->outcome]);
    return xasprintf(
        "was scanned while other threads ran, which is no proof: ptrace could not stop them (%s)",
        cause);
}

char *explain_absence(const struct trace *trace, const struct trace_process *info) {
    if (trace->header.minor == 0)
        return xstrdup("was recorded by a release that makes no scans");
    if (info->end == PROCESS_RUNNING)
        return xasprintf("has not been scanned yet; run: spananalyze scan %u", info->pid);
    if (info->has_exit_entry)
        return info->has_chunks ? xstrdup("ended before its scan was done") : NULL;
    return xstrdup("did not call exit, and so was not scanned; run 'spananalyze scan PID' while it "
                   "is running");
}
