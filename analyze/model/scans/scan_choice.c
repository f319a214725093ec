#include "analyze/model/scans/scan_choice.h"

static int merit(const struct trace_scan *scan) {
    if (!scan || !scan_has_pointers(scan))
        return 0;
    return was_asked_for(scan) ? 3 : scan->occasion == SCAN_BEFORE_DESTRUCTORS ? 2 : 1;
}

bool shows_holders_better(const struct trace_scan *later, const struct trace_scan *earlier) {
    return merit(later) && merit(later) >= merit(earlier);
}

static bool is_of_more_interest(const struct trace_scan *scan, const struct trace_scan *other) {
    if (scan_has_pointers(scan) != scan_has_pointers(other))
        return scan_has_pointers(scan);
    if (was_asked_for(scan) != was_asked_for(other))
        return was_asked_for(scan);
    return scan->resident_bytes > other->resident_bytes;
}

static void choose_pid(const struct trace *trace, struct scan_choice *choice) {
    const struct trace_scan *best = NULL;
    struct id_map pids = {0};
    for (size_t i = 0; i < trace->scans.count; i++) {
        const struct trace_scan *scan = &trace->scans.items[i];
        if (!best || is_of_more_interest(scan, best))
            best = scan;
        if (scan_has_pointers(scan))
            id_map_set(&pids, trace->processes.items[scan->process].pid, 0);
    }
    choice->pid = best ? trace->processes.items[best->process].pid : 0;
    choice->other_pid_count = pids.count ? pids.count - 1 : 0;
    id_map_release(&pids);
}

struct scan_choice choose_scans(const struct trace *trace, uint32_t pid) {
    struct scan_choice choice = {.pid = pid};
    if (!pid)
        choose_pid(trace, &choice);
    for (size_t i = 0; i < trace->scans.count; i++) {
        const struct trace_scan *scan = &trace->scans.items[i];
        if (trace->processes.items[scan->process].pid == choice.pid)
            ARRAY_PUSH(&choice.scans, scan);
    }
    choice.shown = choice.scans.items ? best_scan_after(&choice, NULL) : NULL;
    choice.earlier = choice.shown ? scan_to_compare(&choice, choice.shown) : NULL;
    return choice;
}

const struct trace_scan *scan_to_compare(const struct scan_choice *choice,
                                         const struct trace_scan *scan) {
    for (size_t i = scan_number(choice, scan) - 1; was_asked_for(scan) && i-- > 0;) {
        const struct trace_scan *other = choice->scans.items[i];
        if (was_asked_for(other) && scan_has_pointers(other) && other->process == scan->process)
            return other;
    }
    return NULL;
}

const struct trace_scan *best_scan_after(const struct scan_choice *choice,
                                         const struct trace_scan *earlier) {
    const struct trace_scan *best = NULL;
    for (size_t i = earlier ? scan_number(choice, earlier) : 0; i < choice->scans.count; i++)
        if (shows_holders_better(choice->scans.items[i], best))
            best = choice->scans.items[i];
    return best;
}

size_t scan_number(const struct scan_choice *choice, const struct trace_scan *scan) {
    size_t index = 0;
    while (choice->scans.items[index] != scan)
        index++;
    return index + 1;
}
