// A replay of a trace that is still being written. It stays a little behind the writers, since a
// fork or a scan gets into the trace only after its time.
#include "analyze/replay/state.h"

#include <sys/param.h>

#define LAG_NS ((uint64_t)NS_PER_SECOND)
// A scan that has no end after this long was probably killed.
#define SCAN_PATIENCE_NS (60 * LAG_NS)

static uint64_t settled_ns(const struct replay *replay) {
    const struct trace *trace = replay->trace;
    uint64_t unsettled_ns = trace->end_ns;
    for (size_t i = replay->played_scan_count; i < trace->scans.count; i++) {
        const struct trace_scan *scan = &trace->scans.items[i];
        if (scan->entry == NO_ID && scan->time_ns + SCAN_PATIENCE_NS > trace->end_ns)
            unsettled_ns = MIN(unsettled_ns, scan->time_ns);
    }
    return unsettled_ns - MIN(unsettled_ns, LAG_NS);
}

static size_t count_finished_scans(const struct trace *trace, size_t among_first) {
    size_t count = 0;
    for (size_t i = 0; i < among_first; i++)
        count += trace->scans.items[i].entry != NO_ID;
    return count;
}

bool replay_advance(struct replay *replay, uint64_t most_events, struct error *error) {
    uint64_t until_ns = trace_is_growing(replay->trace) ? settled_ns(replay) : MAX_TIME_NS;
    if (!check_options(replay, error))
        return false;
    if (until_ns <= replay->played_ns)
        return true;
    replay->played_ns = until_ns;
    replay->last_event = saturating_sum(replay->result.now.event, most_events);
    replay->may_go_on = true;
    bool is_done = run_schedule(replay, error);
    replay->may_go_on = false;
    replay->finished_scan_count = count_finished_scans(replay->trace, replay->played_scan_count);
    if (replay->result.now.event >= replay->last_event)
        replay->played_ns = now_ns(replay);
    else
        replay->options.on_progress = NULL; // the rest is always little
    return is_done;
}

void replay_cut_short(struct replay *replay) {
    replay->options.has_to = true;
    replay->options.to = (struct moment){now_ns(replay), 0};
}

static bool has_other_past(const struct replay *replay, const struct process_state *process) {
    const struct trace_process *info = process->info;
    if (process->phase == PHASE_UNBORN)
        return (info->is_fork && !process->has_forked ? info->fork_ns : info->start_ns) <
               replay->played_ns;
    return process->is_idle &&
           (process->open_streams || info->end == PROCESS_RUNNING ||
            (info->end == PROCESS_EXECED) != (process->idle_as == PROCESS_EXECED));
}

static bool has_other_scans(const struct replay *replay) {
    const struct trace *trace = replay->trace;
    size_t played = replay->played_scan_count;
    return played > trace->scans.count ||
           (played < trace->scans.count &&
            trace->scans.items[played].time_ns < replay->played_ns) ||
           count_finished_scans(trace, played) != replay->finished_scan_count;
}

bool replay_take_news(struct replay *replay) {
    adopt_processes(replay);
    seek_streams(replay);
    replay->catalog->is_whole = false;
    for (size_t id = 0; id < replay->process_count; id++)
        if (has_other_past(replay, &replay->processes[id]))
            return false;
    if (has_other_scans(replay))
        return false;
    for (size_t i = 0; i < replay->listeners.count; i++)
        if (replay->listeners.items[i].on_trace_growth)
            replay->listeners.items[i].on_trace_growth(replay->listeners.items[i].context);
    return true;
}
