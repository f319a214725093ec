// A fork: the child gets its parent's blocks, and goes on inside the forking thread's open spans.
#include "analyze/replay/state.h"

void count_family_events(struct replay *replay) {
    const struct trace *trace = replay->trace;
    replay->event_count = 0;
    for (size_t id = 0; id < trace->processes.count; id++)
        replay->processes[id].family_event_count = replay->may_go_on ? MAX_SPAN_DEPTH : 0;
    for (size_t i = 0; i < trace->chunks.count; i++) {
        struct process_state *process = &replay->processes[trace->chunks.items[i].process];
        process->family_event_count += trace->chunks.items[i].event_count;
        if (process->role != PROCESS_ABSENT)
            replay->event_count += trace->chunks.items[i].event_count;
    }
    for (size_t id = trace->processes.count; id-- > 0;)
        if (trace->processes.items[id].is_fork)
            replay->processes[trace->processes.items[id].parent].family_event_count +=
                replay->processes[id].family_event_count;
}

// How many of the thread's spans, from the outermost, the child can never return to. An event ends
// one span, or all those inside a carried one.
static size_t count_unreachable(const struct thread_state *thread,
                                const struct process_state *child) {
    size_t low = 0, high = thread->spans.count; // the last outside every carried span is in between
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(thread->spans.items[middle].carried_depth ? &high : &low) = middle;
    }
    return low > ALWAYS_INHERITED_SPANS && low - ALWAYS_INHERITED_SPANS > child->family_event_count
               ? low - ALWAYS_INHERITED_SPANS - child->family_event_count
               : 0;
}

void fork_process(struct replay *replay, struct process_state *child) {
    struct process_state *parent = &replay->processes[child->info->parent];
    if (parent->phase != PHASE_ALIVE)
        return;
    inherit_blocks(replay, parent, child);
    const struct thread_state *thread = find_thread(replay, parent, child->info->forking_thread);
    child->forking_thread = thread ? thread->id : NO_ID;
    if (!thread || (thread->spans.count == 1 && !thread->top->dropped_begins))
        return;
    size_t left_out = count_unreachable(thread, child);
    ARRAY_PUSH(&child->inherited_spans, thread->spans.items[0]);
    for (size_t i = 1 + left_out; i < thread->spans.count; i++)
        ARRAY_PUSH(&child->inherited_spans, thread->spans.items[i]);
    if (left_out) {
        child->inherited_spans.items[1].instance.stands_for_outer = true;
        child->result->faults.deep_forks += child->result->is_chosen;
    }
}
