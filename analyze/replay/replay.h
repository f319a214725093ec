// Plays a trace's events in order of time, gives them their meaning, and tells listeners.
// Memory follows live blocks and open spans, not events.
//
//   struct replay *replay = replay_create(trace, catalog, &options);
//   replay_listen(replay, &(struct listener){.context = model, .on_span_end = add_span});
//   if (replay_run(replay, error))
//       use(replay_result(replay));
//   replay_destroy(replay);
//
// To see the heap at its peak, replay once, then again with `to` set to the result's `peak`.
#ifndef ANALYZE_REPLAY_REPLAY_H
#define ANALYZE_REPLAY_REPLAY_H

#include "analyze/read/trace.h"
#include "analyze/replay/listener.h"

// Spans deeper than this are counted in a warning, and their work goes to the span around them.
enum { MAX_SPAN_DEPTH = 200000 };

// A forked child gets an instance of this many of the innermost open spans, and of all others that
// it may return to. One of each would take the product of the forks and the depth.
enum { ALWAYS_INHERITED_SPANS = 64 };

// In one process. Later threads that used the same stream, one after another, are shown as one.
enum { MAX_THREADS = 250000 };

// In one process. An earlier one is still known if it has lately been a parent.
enum { REMEMBERED_CLOSED_TASKS = 250000 };

// All zero is the whole trace. The strings must outlive the replay.
struct replay_options {
    uint32_t pid; // only the images with this pid

    const char *thread; // only threads with this kernel id or name
    const char *pool;   // what totals and span metrics are about, in place of the heap

    // Nothing up to `from` counts; spans that are open then begin there. With `has_to` the replay
    // stops at `to`, as if the trace ended. A bare time takes in the events at that time.
    struct moment from;
    struct moment to;
    bool has_to;

    // Names the span of an instrumented function; the text is copied. NULL drops the span, and its
    // work goes to the one around it. Without this callback the name is the frame's address.
    const char *(*name_function)(void *context, uint32_t frame);
    void *name_function_context;

    const uint8_t *roles; // of one shard of the trace: see shards.h

    // Called now and then, with counts of events.
    void (*on_progress)(uint64_t done, uint64_t total);
};

struct heap_totals {
    uint64_t allocations;
    uint64_t allocated_bytes;
    uint64_t deallocations;
    uint64_t freed_bytes;
    uint64_t temporary_allocations;
    uint64_t live_blocks; // BLOCK_LIVE and BLOCK_LIVE_AT_STOP
    uint64_t live_bytes;
    uint64_t left_blocks; // the part of those two that is of processes which have ended
    uint64_t left_bytes;
    uint32_t leaver_count; // those processes
    uint32_t last_leaver;
    uint64_t held_bytes; // at this point of the replay, by processes that have not ended
    uint64_t peak_bytes; // the greatest `held_bytes`
    struct moment peak;  // the earliest on a tie; only its time, if the replay was in shards

    uint64_t sample_interval_bytes; // set after the run; 0 if these totals are exact
    uint64_t sample_count;
    // Of the estimates in a sampled trace; the square root is the standard error.
    double allocations_variance;
    double allocated_bytes_variance;
    double live_bytes_variance;
    double left_bytes_variance;
};

// What the events showed to be wrong. It has only counts, so it can be added up as an array.
struct replay_faults {
    uint64_t damaged_chunks; // these two are counted in any process, chosen or not
    uint64_t malformed_records;
    uint64_t unmatched_frees;
    uint64_t missed_frees;
    uint64_t reused_pool_blocks; // allocated over a live one, as when an arena is reset
    uint64_t cut_stacks;         // allocations that have one
    uint64_t cut_cpu_samples;
    uint64_t unknown_ids;
    uint64_t unmatched_ends;
    uint64_t unmatched_exits;
    uint64_t unknown_handles;
    uint64_t unfinished_spans;
    uint64_t out_of_order_ends;
    uint64_t unclosed_tasks;
    uint64_t repeated_closes;
    uint64_t repeated_opens;
    uint64_t late_enters;
    uint64_t unmatched_leaves;
    uint64_t unknown_tasks;
    uint64_t tangled_tasks;
    uint64_t too_deep_spans;
    uint64_t crowded_processes; // past MAX_THREADS
    uint64_t deep_forks;
    uint64_t oversized_blocks;
    uint64_t null_names;
    uint64_t cut_names;
};

struct cpu_totals {
    uint64_t requested_hz; // 0 if no chosen process was to be sampled; set only in the sum
    uint64_t sample_count;
    uint64_t sampled_ns;
    uint64_t tracer_ns;
    uint64_t used_ns; // these two are of whole processes, whichever threads were chosen
    uint64_t unsampled_ns;
    uint32_t processes_left_out;
    bool is_user_only; // time in the kernel is among the unsampled
};

// What one sample stands for, on average.
static inline uint64_t cpu_sample_ns(const struct cpu_totals *cpu) {
    return cpu->sample_count   ? cpu->sampled_ns / cpu->sample_count
           : cpu->requested_hz ? 1000000000 / cpu->requested_hz
                               : 0;
}

struct process_result {
    bool is_chosen;
    bool has_hidden_blocks; // it allocated during a pause, and no listener heard of those blocks
    struct heap_totals totals;
    uint32_t thread_count;
    uint64_t span_count;
    uint64_t tracer_ns; // its threads spent compressing and writing
    struct cpu_totals cpu;
    uint64_t end_ns;
    uint64_t peak_resident_bytes;
    struct replay_faults faults;
    ARRAY(struct heap_totals) other_pools; // by id; past mmap's only if a listener names its pid
};

// It covers what the options chose. Listeners may read the totals and the processes as they grow.
struct replay_result {
    struct moment now; // after the run: where it ended
    uint32_t pool;     // the id of `replay_options.pool`
    struct heap_totals totals;
    ARRAY(struct heap_totals) pools;  // by pool id; after the run, one for each of the catalog's
    struct process_result *processes; // one for each of the trace's
    uint32_t running_count;           // of processes, when the trace ended
    uint32_t thread_count;
    uint64_t span_count;
    uint64_t tracer_ns;
    uint64_t longest_flush_ns;
    struct cpu_totals cpu;
    struct replay_faults faults; // `health` has them in words
    struct health health;        // the trace's and the replay's; callers may add to it
};

struct replay;

// `options` is copied, and may be NULL. The trace and the catalog must outlive the replay.
struct replay *replay_create(const struct trace *trace, struct catalog *catalog,
                             const struct replay_options *options);
// The listener is copied. Listeners are called in the order they were added.
void replay_listen(struct replay *replay, const struct listener *listener);
// Call it once. It fails if the options name a process, thread or pool that the trace lacks, or if
// the trace is past a limit. Damage is only a warning.
bool replay_run(struct replay *replay, struct error *error);
// The two halves of replay_run, between which the first shard of a trace takes in the others.
bool replay_play(struct replay *replay, struct error *error);
void replay_conclude(struct replay *replay);
// Adds what `shard` found in the processes that it owns. True if it has the heap's peak so far.
bool replay_absorb(struct replay *replay, struct replay *shard);
// Before replay_run: plays about so many more events, and ends nothing that may go on. Of a growing
// trace it leaves the part that later news is likely to change. It fails as replay_run does.
bool replay_advance(struct replay *replay, uint64_t most_events, struct error *error);
// Makes replay_run stop where the replay stands, as at `replay_options.to`.
void replay_cut_short(struct replay *replay);
// After trace_refresh. False if the news changes what has been played; the replay is then useless.
bool replay_take_news(struct replay *replay);
// The same pointer from creation to destruction.
struct replay_result *replay_result(struct replay *replay);
// After the run: the result as if the options had chosen `pid`, which a listener must have named.
// It holds until the next call.
struct replay_result *replay_result_of_pid(struct replay *replay, uint32_t pid);
void replay_destroy(struct replay *replay);

// A block's share of the variance of any sum of `bytes` that it is in; 0 unless it was sampled.
static inline double block_bytes_variance(const struct block *block) {
    return (double)block->bytes * (double)(block->bytes - block->size_bytes);
}

// The same for a sum of `count`.
static inline double block_count_variance(const struct block *block) {
    return block->count > 1 ? (double)block->count * (double)(block->count - 1) : 0;
}

#endif
