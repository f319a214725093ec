#include "analyze/model/scans/losses.h"

#include "analyze/model/scans/no_proof.h"
#include "analyze/replay/heap_graph.h"

#include <string.h>

// In place of a leader.
#define UNREACHED NO_ID
#define HELD (NO_ID - 1)
#define SEEN (NO_ID - 2)

struct scanned_process {
    struct process_losses shown;
    const struct trace_scan *chosen; // its last whole scan, or else its last
    struct heap_graph *graph;        // from that scan until the process ends
    uint32_t *leaders;               // for each block of the graph
    bool is_judged;
    bool has_gap;
    char *reason;
};

struct losses {
    struct analysis *analysis;
    struct scanned_process *processes;
    size_t process_count;
    ARRAY(uint32_t) to_visit;
};

static void survey_trace(void *context) {
    struct losses *losses = context;
    const struct trace *trace = losses->analysis->trace;
    losses->process_count = trace->processes.count;
    for (size_t i = 0; i < losses->process_count; i++)
        losses->processes[i].chosen = NULL;
    for (size_t i = 0; i < trace->scans.count; i++) {
        const struct trace_scan *scan = &trace->scans.items[i];
        const struct trace_scan **chosen = &losses->processes[scan->process].chosen;
        if (!*chosen || (*chosen)->outcome != SCAN_WHOLE || scan->outcome == SCAN_WHOLE)
            *chosen = scan;
    }
    for (size_t i = 0; i < trace->chunks.count; i++)
        losses->processes[trace->chunks.items[i].process].has_gap |=
            trace->chunks.items[i].follows_gap;
}

struct losses *losses_create(struct analysis *analysis) {
    struct losses *losses = xcalloc(1, sizeof *losses);
    losses->analysis = analysis;
    losses->processes = xcalloc(process_room(analysis->trace), sizeof *losses->processes);
    survey_trace(losses);
    return losses;
}

static void forget_graph(struct scanned_process *process) {
    heap_graph_drop(process->graph);
    free(process->leaders);
    process->graph = NULL;
    process->leaders = NULL;
}

void losses_destroy(struct losses *losses) {
    if (!losses)
        return;
    for (size_t i = 0; i < losses->process_count; i++) {
        forget_graph(&losses->processes[i]);
        free(losses->processes[i].reason);
    }
    free(losses->processes);
    free(losses->to_visit.items);
    free(losses);
}

// A block whose free is missing looks lost, and so does what a missing block holds.
static bool may_lack_events(const struct losses *losses, uint32_t id) {
    const struct trace *trace = losses->analysis->trace;
    const struct trace_process *info = &trace->processes.items[id];
    const struct replay_faults *faults = &losses->analysis->result->faults;
    bool lacks_buffers =
        !info->has_exit_entry &&
        (info->has_private_buffer || (!info->was_salvaged && !trace->has_pending_file));
    return losses->processes[id].has_gap || lacks_buffers || trace->damaged_bytes ||
           info->is_placeholder || info->abandoned_events || info->bypass == NOTICE_DEEP_BINDING ||
           info->bypass == NOTICE_UNKNOWN_ENTRY_POINT || faults->damaged_chunks ||
           faults->malformed_records || losses->analysis->result->processes[id].faults.missed_frees;
}

static void on_scan(void *context, const struct trace_scan *scan) {
    struct losses *losses = context;
    struct scanned_process *process = &losses->processes[scan->process];
    if (scan != process->chosen || scan->outcome != SCAN_WHOLE)
        return;
    forget_graph(process); // of a scan that was the last until the trace grew
    free(process->reason);
    *process = (struct scanned_process){.chosen = scan, .has_gap = process->has_gap};
    if (may_lack_events(losses, scan->process))
        process->reason = xstrdup("was scanned, but some of its events may be missing");
    else if (!(process->graph = replay_heap_graph(losses->analysis->replay)))
        process->reason = xstrdup("has a damaged scan");
    if (!process->graph)
        return;
    process->shown.proof = scan;
    process->shown.may_miss_leaks = !process->graph->knows_all_blocks;
    process->leaders = xreallocarray(NULL, process->graph->block_count, sizeof *process->leaders);
    memset(process->leaders, 0xff, process->graph->block_count * sizeof *process->leaders);
}

// Gives `mark` to all that the block leads to and that has the mark `old`, and to the block itself.
static void spread(struct losses *losses, struct scanned_process *process, uint32_t block,
                   uint32_t old, uint32_t mark) {
    const struct heap_graph *graph = process->graph;
    process->leaders[block] = mark;
    ARRAY_PUSH(&losses->to_visit, block);
    while (losses->to_visit.count) {
        block = losses->to_visit.items[--losses->to_visit.count];
        for (uint32_t edge = graph->first_edge[block]; edge < graph->first_edge[block + 1];
             edge++) {
            uint32_t next = graph->edges[edge];
            if (process->leaders[next] == old) {
                process->leaders[next] = mark;
                ARRAY_PUSH(&losses->to_visit, next);
            }
        }
    }
}

static void hold(struct losses *losses, struct scanned_process *process, uint32_t block) {
    if (process->leaders[block] == UNREACHED)
        spread(losses, process, block, UNREACHED, HELD);
}

static void judge(struct losses *losses, struct scanned_process *process) {
    const struct heap_graph *graph = process->graph;
    process->is_judged = true;
    for (size_t i = 0; i < graph->roots.count; i++)
        hold(losses, process, graph->roots.items[i].block);
    // What a forked child has inherited is its parent's to lose.
    for (uint32_t i = 0; i < graph->block_count; i++) {
        if (graph->blocks[i].is_inherited || graph->blocks[i].is_out_of_sight)
            hold(losses, process, i);
        process->shown.may_miss_leaks |=
            graph->blocks[i].is_out_of_sight && graph->blocks[i].is_counted;
    }
    // No search reaches the start of a later one. So, taken backwards, a start that is still
    // unmarked has no lost block that leads to it, other than those that it leads to itself.
    ARRAY(uint32_t) starts = {0};
    for (uint32_t i = 0; i < graph->block_count; i++) {
        if (process->leaders[i] == UNREACHED) {
            ARRAY_PUSH(&starts, i);
            spread(losses, process, i, UNREACHED, SEEN);
        }
    }
    while (starts.count) {
        uint32_t start = starts.items[--starts.count];
        if (process->leaders[start] == SEEN)
            spread(losses, process, start, SEEN, start);
    }
    free(starts.items);
}

// Its index in the graph, or NO_ID.
static uint32_t find_block(const struct scanned_process *process, const struct block *block) {
    if (!process->graph || block->pool != HEAP_POOL ||
        block->time_ns > process->shown.proof->time_ns)
        return NO_ID;
    return heap_graph_find(process->graph, block->address);
}

struct block_reach losses_reach(struct losses *losses, const struct block *block) {
    struct scanned_process *process = &losses->processes[block->process];
    uint32_t index = find_block(process, block);
    if (index == NO_ID)
        return (struct block_reach){.reach = REACH_UNKNOWN};
    if (!process->is_judged)
        judge(losses, process);
    uint32_t leader = process->leaders[index];
    if (leader == HELD)
        return (struct block_reach){.reach = REACH_HELD};
    const struct graph_block *leading = &process->graph->blocks[leader];
    return (struct block_reach){leader == index ? REACH_LOST : REACH_INDIRECTLY_LOST,
                                leading->stack, leading->path};
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct losses *losses = context;
    struct scanned_process *process = &losses->processes[block->process];
    if (!process->graph || end->fate == BLOCK_LOST_IN_EXEC)
        return;
    if (end->fate == BLOCK_FREED || end->fate == BLOCK_OVERWRITTEN) {
        uint32_t index = find_block(process, block);
        if (index != NO_ID)
            hold(losses, process, index);
        return;
    }
    struct process_losses *shown = &process->shown;
    enum reach reach = losses_reach(losses, block).reach;
    if (reach == REACH_LOST) {
        shown->lost_blocks += block->count;
        add_saturating(&shown->lost_bytes, block->bytes);
    } else if (reach == REACH_INDIRECTLY_LOST) {
        shown->indirectly_lost_blocks += block->count;
        add_saturating(&shown->indirectly_lost_bytes, block->bytes);
    }
}

static void on_heap_run(void *context, const struct heap_run *run) {
    if (((struct losses *)context)->processes[run->process].graph)
        tell_heap_run(run, (struct listener){context, .on_block_end = on_block_end});
}

static void on_process_end(void *context, uint32_t process, uint64_t time_ns) {
    (void)time_ns;
    forget_graph(&((struct losses *)context)->processes[process]);
}

static void finish(void *context) {
    struct losses *losses = context;
    const struct trace *trace = losses->analysis->trace;
    for (size_t i = 0; i < losses->process_count; i++) {
        struct scanned_process *process = &losses->processes[i];
        if (!process->shown.proof && !process->reason)
            process->reason = process->chosen ? explain_scan(process->chosen)
                                              : explain_absence(trace, &trace->processes.items[i]);
        process->shown.why_no_proof = process->reason;
    }
}

struct model losses_model(struct losses *losses) {
    struct model model = {{.context = losses}, .finish = finish};
    if (losses->analysis->trace->scans.count || losses->analysis->trace->process_room)
        model.listener = (struct listener){losses,
                                           .wants_all_pools = true,
                                           .on_scan = on_scan,
                                           .on_block_end = on_block_end,
                                           .on_heap_run = on_heap_run,
                                           .on_process_end = on_process_end,
                                           .on_trace_growth = survey_trace};
    return model;
}

void losses_absorb(struct losses *losses, struct losses *shard, const struct shard_place *place) {
    for (size_t id = 0; id < losses->process_count; id++) {
        if (place->roles[id] == PROCESS_OWNED) {
            losses->processes[id] = shard->processes[id];
            shard->processes[id].reason = NULL;
        }
    }
}

const struct process_losses *losses_of_process(const struct losses *losses, uint32_t process) {
    return &losses->processes[process].shown;
}
