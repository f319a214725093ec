// What a replay tells those who build models from it. Calls come in order of time. Pointers hold
// for the length of a call. Ids are the catalog's, and `process` indexes `trace.processes`.
//
// In a sampled trace every count and byte figure here is already weighted, as an integer whose
// expected value is the true one, so a model adds them up as it would exact ones.
#ifndef ANALYZE_REPLAY_LISTENER_H
#define ANALYZE_REPLAY_LISTENER_H

#include "analyze/read/cursor.h"
#include "analyze/read/scans.h"
#include "analyze/replay/catalog.h"
#include "analyze/support/saturating.h"

struct span_metrics {
    uint64_t time_ns;
    uint64_t corrected_time_ns;
    uint64_t latency_ns; // of this instance alone, in `total` too
    uint64_t span_count;
    uint64_t sampled_cpu_ns;
    uint64_t allocations;
    uint64_t allocated_bytes;
    uint64_t deallocations;
    uint64_t freed_bytes;
    uint64_t persistent_bytes;
    uint64_t net_bytes;
    uint64_t live_bytes; // always 0 from a replay: only on_block_end can tell
};

enum span_kind {
    SPAN_BEGUN,     // by spantrace_begin
    SPAN_CARRIED,   // from spantrace_enter to spantrace_exit
    SPAN_INHERITED, // open in the forking thread, and continued in the child
    SPAN_ROOT,      // a thread outside every span: it has no self time, and ends with the process
    SPAN_TASK,      // from spantrace_task_open to spantrace_task_close
    SPAN_REMAINDER, // a thread's work for a task that is not open in its process
};

// The others have no count and no latency.
static inline bool adds_to_count(enum span_kind kind) {
    return kind == SPAN_BEGUN || kind == SPAN_TASK;
}

// Set in the serial of a task, and of every instance that began while a thread was in one.
#define SERIAL_IN_TASK (UINT64_C(1) << 43)

struct span_counter {
    uint32_t name;
    int64_t value;
};

// One run of a span, or one task. Metrics, label and counters are final in on_span_end.
//
// `total` covers what the instances below this one did while it was open, except carried ones,
// which belong to their own path. So a graph node's total is its self plus its child nodes' totals;
// only for persistent bytes is it the sum of `total`, less `deferred_bytes`, over the node's
// instances that are not `is_recursion`.
//
// A task can outlive its parent. The nearest open instance above it then takes the parent's place,
// so `parent_slot` and `is_recursion` may differ between its begin and its end.
struct span_instance {
    uint64_t serial; // unique in the replay; less SERIAL_IN_TASK, from 1 in order of start
    uint64_t start_ns;
    uint64_t end_ns; // less the start, this includes flushes and carried spans; `total` does not
    uint32_t slot;   // a small number that no other open instance has, to index a listener's state
    uint32_t parent_slot; // NO_ID for a root; in a task, also if no instance around it is heard of
    uint32_t path;
    uint32_t name;
    uint32_t thread; // in a task, the first chosen one that had to do with it
    uint32_t process;
    uint32_t depth; // instances around it: 0 for the root, 1 for an outermost span
    enum span_kind kind;
    bool is_recursion;  // directly inside an instance of the same name, whose path it shares
    bool is_unfinished; // still open when its thread, its process or the replay ended
    bool began_unseen;  // before a trace that starts late, so its numbers are only a part
    bool is_suspended;  // only in a stretch: a leave ended it, and not the span's end
    // Inherited, and the spans around it have no instance in this process. They would have had no
    // self metrics, and the same total.
    bool stands_for_outer;
    char *label;                         // the last one given, or NULL
    ARRAY(struct span_counter) counters; // self only, one for each name
    struct span_metrics total;
    struct span_metrics self;
    uint64_t deferred_bytes; // of its persistent total: in a recursion that outlives it
};

struct block {
    uint64_t address;
    uint64_t size_bytes; // as requested
    uint64_t count;      // what it stands for: 1 and `size_bytes`, unless it was sampled.
    uint64_t bytes;      // A mapping can end in pieces, of which one has a count of 1.
    uint64_t time_ns;    // the rest is about its allocation
    uint64_t instance;   // the serial of the innermost instance, which may be a root
    uint32_t stack;
    uint32_t path;
    uint32_t thread;
    uint32_t process;
    uint32_t pool;
    uint32_t slot; // only in on_alloc: that of the instance
};

struct deallocation {
    uint64_t time_ns;
    uint64_t instance; // innermost on the freeing thread
    uint32_t path;
    uint32_t thread;
    uint32_t process;
    uint32_t caller;   // the frame that called free
    bool is_realloc;   // the thread's next allocation is the other half
    bool is_temporary; // the block's allocation was this thread's last heap event
    bool is_inherited; // the block is an ancestor's, from before a fork, and stays live there
};

enum block_fate {
    BLOCK_FREED,
    BLOCK_LIVE,         // never freed: its process ended, or still ran when the trace did
    BLOCK_LIVE_AT_STOP, // its process held it at `replay_options.to`
    BLOCK_LOST_IN_EXEC, // neither freed nor live
    BLOCK_OVERWRITTEN,  // its address was allocated again, so its free was missed
};

struct block_end {
    enum block_fate fate;
    uint64_t time_ns;
    bool is_persistent; // it was live when the instance that allocated it ended
    const struct deallocation *deallocation; // for BLOCK_FREED, else NULL
};

// An allocation, or the free of a block that the listener has heard of.
struct run_event {
    uint64_t address, size_bytes, time_ns, instance; // these and the next three are the block's
    uint32_t stack, path, thread;
    uint32_t caller; // the rest is about a free, but for `is_realloc`
    uint64_t freed_ns;
    bool is_free, is_realloc, is_temporary, is_persistent;
};

// Events of the heap that one thread had in a row, in one instance, and that were not sampled.
struct heap_run {
    const struct run_event *events;
    size_t count;
    uint64_t instance;
    uint32_t slot, path, thread, process;
};

// Its name is not in the catalog, as each may have its own.
struct mark {
    struct moment at;
    const char *name;
    uint32_t thread;
};

struct resident_sample {
    uint64_t time_ns;
    uint32_t process;
    uint64_t resident_bytes;
    uint64_t file_backed_bytes; // these two are parts of it
    uint64_t tracer_bytes;
    uint64_t cpu_ns; // used by the process so far; 0 if unknown
};

// Of the program's own time: the tracer's is only in the result's totals.
struct cpu_sample {
    uint64_t time_ns;
    uint64_t cpu_ns; // that it stands for, which is never 0
    uint32_t stack;
    uint32_t path;
    uint32_t thread;
};

// Any callback may be NULL. Each gets `context` first, and hears only of what the options chose.
struct listener {
    void *context;
    uint32_t pid;           // if not 0, it hears what it would if the options chose only this pid
    bool wants_all_pools;   // otherwise it gets the blocks of `replay_options.pool` alone
    bool wants_overlapping; // in a shard, it hears of those processes and of no others
    // It reads nothing but what model/relay.c passes on: not the catalog, not a block's
    // deallocation, and of a span only what comes before `label` at its begin and `self` at its
    // end.
    bool can_be_relayed;

    // Only callbacks follow.
    // Every instance begins and ends once, roots too, and a parent begins before its children. One
    // in a task is heard of once a chosen thread has to do with it, which may be after its start.
    void (*on_span_begin)(void *context, const struct span_instance *span);
    void (*on_span_end)(void *context, const struct span_instance *span);
    // Just before on_span_end, for each instance below that one which stays open.
    void (*on_outliving)(void *context, uint32_t slot);

    // A stretch is a time for which a thread is in an instance, and stretches nest on each thread.
    // Outside tasks it is the whole instance. Otherwise it has the instance's slot, kind and label,
    // and metrics of its own; only the one in which a span ends has its count, its counters and its
    // persistent bytes. No stretch of a SPAN_TASK has those.
    void (*on_stretch_begin)(void *context, const struct span_instance *stretch);
    void (*on_stretch_end)(void *context, const struct span_instance *stretch);

    // Every block from on_alloc comes to on_block_end once, whichever thread frees it. These two
    // follow live bytes; on_free, which comes before on_block_end, counts deallocations.
    void (*on_alloc)(void *context, const struct block *block, bool is_realloc);
    void (*on_block_end)(void *context, const struct block *block, const struct block_end *end);
    void (*on_free)(void *context, const struct block *block, const struct deallocation *freed);
    // If every listener of those three has this too, most of their calls come in runs instead,
    // which is quicker. The totals then include the whole run, and the listeners before have heard
    // all of it. See tell_heap_run.
    void (*on_heap_run)(void *context, const struct heap_run *run);
    // Of a block from before a late start, by any thread. Nothing else is known of it.
    void (*on_earlier_free)(void *context, uint32_t process);

    // `span` is the thread's innermost stretch.
    void (*on_metrics)(void *context, const struct span_instance *span, struct byte_range payload);
    void (*on_mark)(void *context, const struct mark *mark);
    void (*on_resident)(void *context, const struct resident_sample *sample);
    void (*on_cpu_sample)(void *context, const struct cpu_sample *sample);
    void (*on_flush)(void *context, uint32_t thread, uint64_t start_ns, uint64_t end_ns);

    // Also for one that was not begun. See replay_heap_graph.
    void (*on_scan)(void *context, const struct trace_scan *scan);

    // After trace_refresh: what the listener has worked out from the trace may be out of date.
    void (*on_trace_growth)(void *context);

    // A process's spans and blocks end before it does.
    void (*on_process_begin)(void *context, uint32_t process, uint64_t time_ns);
    void (*on_process_end)(void *context, uint32_t process, uint64_t time_ns);
};

// Calls on_alloc and on_block_end for a run's events, where each end is also a free. With a
// constant listener they are inlined into the loop.
HOT_INLINE void tell_heap_run(const struct heap_run *run, const struct listener listener) {
    const struct heap_run in = *run;
    for (const struct run_event *event = in.events; event < in.events + in.count; event++) {
        struct block block = {.address = event->address,
                              .size_bytes = event->size_bytes,
                              .count = 1,
                              .bytes = event->size_bytes,
                              .time_ns = event->time_ns,
                              .instance = event->instance,
                              .stack = event->stack,
                              .path = event->path,
                              .thread = event->thread,
                              .process = in.process,
                              .pool = HEAP_POOL,
                              .slot = in.slot};
        if (!event->is_free) {
            if (listener.on_alloc)
                listener.on_alloc(listener.context, &block, event->is_realloc);
            continue;
        }
        struct deallocation freed = {event->freed_ns,   in.instance,         in.path,
                                     in.thread,         in.process,          event->caller,
                                     event->is_realloc, event->is_temporary, false};
        listener.on_block_end(
            listener.context, &block,
            &(struct block_end){BLOCK_FREED, event->freed_ns, event->is_persistent, &freed});
    }
}

#endif
