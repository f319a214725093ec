// Puts into words what a replay found wrong with the events.
#include "analyze/replay/state.h"

#include <inttypes.h>

_Static_assert(MAX_SPAN_DEPTH == 200000 && MAX_THREADS == 250000 && MAX_NAME_BYTES == 4096 &&
                   ALWAYS_INHERITED_SPANS == 64 && REMEMBERED_CLOSED_TASKS == 250000,
               "the warnings state these");

void describe_faults(const struct replay_faults *faults, struct health *health) {
    const struct {
        uint64_t count;
        enum health_effect effect;
        const char *noun;
        const char *rest;
    } warnings[] = {
        {faults->damaged_chunks, HEALTH_INCOMPLETE, "damaged chunk", "of events could not be read"},
        {faults->malformed_records, HEALTH_INCOMPLETE, "malformed record", "could not be read"},
        {faults->unknown_ids, HEALTH_INCOMPLETE, "reference",
         "to a lost stack or name, shown as unknown"},
        {faults->unmatched_frees, HEALTH_INCOMPLETE, "unmatched free",
         "of memory whose allocation was not seen, left out of the numbers"},
        {faults->missed_frees, HEALTH_INCOMPLETE, "unmatched allocation",
         "at an address that was still live: the earlier block's free was not seen"},
        {faults->too_deep_spans, HEALTH_INCOMPLETE, "span",
         "past the depth limit of 200000, charged to the span at the limit"},
        {faults->oversized_blocks, HEALTH_INCOMPLETE, "pool block",
         "cut to keep what the pool holds below 16 EiB; check the sizes that spantrace_pool_alloc "
         "is given"},
        {faults->crowded_processes, HEALTH_NOTE, "program",
         "past the limit of 250000 threads: later threads are not told apart"},
        {faults->deep_forks, HEALTH_OF_SPANS, "fork",
         "inside more than 64 spans: lists of instances omit outer spans that the child never "
         "returns to; totals include them"},
        {faults->reused_pool_blocks, HEALTH_OF_POOLS, "pool block",
         "allocated again without spantrace_pool_free, counted as neither freed nor live"},
        {faults->cut_stacks, HEALTH_OF_STACKS, "allocation",
         "with a cut stack: the outermost callers are unknown"},
        {faults->cut_cpu_samples, HEALTH_OF_STACKS, "CPU sample",
         "with a cut stack: the outermost callers are unknown"},
        {faults->unfinished_spans, HEALTH_OF_SPANS, "span", "still open, closed at the last event"},
        {faults->unmatched_ends, HEALTH_OF_SPANS, "span end", "without a begin, ignored"},
        {faults->unmatched_exits, HEALTH_OF_SPANS, "call",
         "of spantrace_exit without spantrace_enter, ignored"},
        {faults->unknown_handles, HEALTH_OF_SPANS, "call",
         "of spantrace_enter with an unknown handle, shown as [unknown]"},
        {faults->out_of_order_ends, HEALTH_OF_SPANS, "scope",
         "ended out of order, so time and memory went to the wrong spans; work that takes turns on "
         "a thread needs tasks (spantrace_task_open)"},
        {faults->unclosed_tasks, HEALTH_OF_SPANS, "task", "still open, closed at the last event"},
        {faults->repeated_closes, HEALTH_OF_SPANS, "call",
         "of spantrace_task_close with a closed task, ignored"},
        {faults->repeated_opens, HEALTH_OF_SPANS, "task",
         "opened under the id of an open one, which was closed then"},
        {faults->late_enters, HEALTH_OF_SPANS, "call",
         "of spantrace_task_enter with a closed task: the work is in its node, but in no instance"},
        {faults->unmatched_leaves, HEALTH_OF_SPANS, "call",
         "of spantrace_task_leave without spantrace_task_enter, ignored"},
        {faults->unknown_tasks, HEALTH_OF_SPANS, "call",
         "with an unknown task: one from before a fork, or from before the last 250000 that were "
         "closed; its work is shown as [unknown]"},
        {faults->tangled_tasks, HEALTH_INCOMPLETE, "time",
         "that tasks were nested too deeply to follow: some instances lack a part of their work"},
        {faults->null_names, HEALTH_NOTE, "null name", "shown as (null)"},
        {faults->cut_names, HEALTH_NOTE, "name", "cut to the limit of 4096 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        if (warnings[i].count)
            health_warn(health, warnings[i].effect, "%" PRIu64 " %s%s %s", warnings[i].count,
                        warnings[i].noun, plural(warnings[i].count), warnings[i].rest);
}
