// The state of a replay, and the calls between the files of this folder. Nothing outside the folder
// includes this.
//
//   schedule.c  what happens next        stream.c    hands each event to its handler
//   records.c   definitions and the like spans.c     each thread's open spans, and time
//   heap.c      blocks                   mappings.c  mmap's ranges
//   heap_runs.c the usual events of the heap, many at once
//   process.c   processes and threads    fork.c      the spans that a child inherits
//   inherited_blocks.c  the blocks that it inherits
//   tasks.c     the calls for tasks      loose_spans.c  instances that no thread's stack holds
//   cpu_samples.c  sampled CPU time      late_start.c  what was open when the trace started
//   growth.c    going on when the trace has grown      shards.c  what can be played at once
//   result.c    the sums at the end      faults.c    what was wrong, in words
#ifndef ANALYZE_REPLAY_STATE_H
#define ANALYZE_REPLAY_STATE_H

#include "analyze/read/chunk_reader.h"
#include "analyze/replay/block_table.h"
#include "analyze/replay/replay.h"
#include "analyze/replay/shards.h"

// Corrected time: the integral of time over the number of threads in spans.
struct corrected_clock {
    uint32_t threads_in_spans;
    uint64_t time_ns;
    uint64_t until_ns;
    uint64_t remainder_ns;
};

// An entry of a thread's stack. From the first task on, each is a stretch of a loose span.
struct open_span {
    struct span_instance instance; // until it closes, `total` holds its children's alone
    uint64_t owner_serial;         // of the instance that its blocks belong to
    uint64_t self_live_bytes;
    uint64_t below_live_bytes;      // from children that have ended
    uint64_t own_self_corrected_ns; // these two are by its process's own clock
    uint64_t own_total_corrected_ns;
    struct loose_span *loose; // outside tasks: its anchor, or NULL
    uint64_t task;            // that the thread entered here, or 0
    uint32_t carried_depth;   // carried spans and tasks among this one and those around it
    uint32_t dropped_begins;  // inside it, not yet ended
    uint32_t dropped_enters;
    bool is_inherited;
    bool can_exit; // a carried span is open, with no task inside it
};

static inline bool is_in_task(const struct open_span *span) {
    return span->owner_serial & SERIAL_IN_TASK;
}

struct thread_state {
    struct open_span *top;
    ARRAY(struct open_span) spans; // the first is the root
    struct process_state *process;
    uint32_t id;
    bool is_chosen;
    bool is_counted; // chosen, and `from` has passed
    bool is_in_span; // counted, and its time goes to `top`
    bool is_flushing;
    bool remap_counts;          // its last unmap was half of an mremap of a known range
    uint32_t last_allocated[2]; // if that was its last event: in the heap, and in any pool
    uint64_t since_ns;          // when `top` was last given its time
    uint64_t since_corrected_ns;
    uint64_t since_own_corrected_ns;
    uint64_t flush_start_ns;
};

struct pool_blocks {
    uint32_t pool;
    struct block_table table;
};

// A block that its process freed, but that a forked child may still hold.
struct freed_block {
    struct live_block block; // `next` is the index of the one before it at the address, or NO_ID
    uint64_t freed_ns;
    uint32_t pool;
    uint32_t position; // in that chain, from 0
    uint32_t far;      // the index of one far back in it
};

struct address_user {
    uint32_t process;
    uint32_t next; // of the same or an earlier generation, or NO_ID
};

// Which processes have had a block at each address, among the ancestors of late generations.
struct address_index {
    struct id_map first_users;
    ARRAY(struct address_user) users;
    uint32_t process_count;
};

// On the process's CPU clock, of all its threads and since its start.
struct cpu_account {
    uint64_t before_exec_ns;
    uint64_t explained_ns; // by samples, the tracer's too
    uint64_t unsampled_ns; // at the last reading
    uint64_t used_before_from_ns;
    uint64_t unsampled_before_from_ns;
    bool has_reading;
};

// Those who hear of a process, sorted by callback, so that an event visits only its own.
enum {
    FIRST_CALLBACK = offsetof(struct listener, on_span_begin),
    CALLBACK_COUNT = (sizeof(struct listener) - FIRST_CALLBACK) / sizeof(void (*)(void)),
};
struct audience {
    ARRAY(const struct listener *) listeners;
    uint32_t starts[CALLBACK_COUNT + 1];
};

enum process_phase { PHASE_UNBORN, PHASE_ALIVE, PHASE_ENDED };

struct process_state {
    struct block_table heap;
    const struct trace_process *info;
    struct process_result *result;
    struct audience audience;
    bool is_named_by_listener;
    bool needs_each_block;            // a listener does, as it takes no runs
    struct corrected_clock own_clock; // runs only then
    uint32_t id;
    enum process_role role;
    enum process_phase phase;
    bool has_forked;          // its STEP_FORK is past,
    bool is_idle;             // and its STEP_IDLE
    enum process_end idle_as; // what the trace said then
    uint32_t open_streams;
    uint64_t last_event_ns;
    uint64_t last_scan_ns;
    struct cpu_account cpu;

    ARRAY(struct pool_blocks) pools;
    struct id_map pool_indexes;
    void *mappings;           // a tsearch tree
    struct task_table *tasks; // NULL until it uses one

    ARRAY(struct thread_state *) threads;
    struct id_map thread_ids;  // by the number that the streams use
    struct id_map early_names; // of threads that have had no event yet
    bool main_has_number;
    bool is_crowded;
    bool has_unknown_blocks;       // it starts late, or has freed one
    struct id_map freed_inherited; // by address, if the process has scans

    ARRAY(struct open_span) inherited_spans; // from its fork to its start
    uint64_t family_event_count;             // its own and its forked descendants'
    struct process_state *fork_parent;       // whose blocks it may free
    struct process_state *far_ancestor;
    uint32_t generation; // the forks that led to it
    uint32_t child_index;
    uint32_t forking_thread;                // in the parent, or NO_ID
    bool is_indexed;                        // in `ancestors_addresses`
    ARRAY(struct process_state *) children; // forked ones that may free its blocks
    uint64_t last_child_start_ns;
    ARRAY(struct freed_block) freed_blocks;
    struct id_map last_freed_at;
    size_t freed_after_sweep;
};

// Maps a stream's ids to the catalog's. They rise from 1, so only a lost chunk leaves holes.
struct id_translation {
    ARRAY(uint32_t) dense;
    struct id_map after_hole;
};

// Marks on a translated id, so that the common case needs no second look-up.
enum {
    ID_IS_CUT = 1 << 30,
    ID_WAS_NULL = 1 << 29,
    ID_IS_DROPPED = 1 << 28,
    ID_MARKS = ID_IS_CUT | ID_WAS_NULL | ID_IS_DROPPED,
};

struct stream {
    struct process_state *process;
    struct thread_state *thread;
    struct chunk_reader reader;
    uint64_t last_task;
    uint64_t yielded_at_event; // when it last let a stream with the same time go first,
    uint32_t yield_count;      // and how often it has for its next event
    struct id_translation modules, frames, stacks, names;
};

// In the order that they happen at one time.
enum step_kind {
    STEP_FROM,
    STEP_FORK,
    STEP_START,
    STEP_STREAM,
    STEP_SCAN,
    STEP_IDLE,
    STEP_END,
    STEP_TO
};

struct step {
    uint64_t time_ns;
    uint64_t turn; // first come, first served
    enum step_kind kind;
    uint32_t subject; // a process, a stream or a scan
};

struct replay {
    struct replay_result result;
    const struct trace *trace;
    struct catalog *catalog;
    struct replay_options options;
    ARRAY(struct listener) listeners;
    struct replay_result pid_result;
    bool has_block_listener;

    ARRAY(struct step) steps; // a binary heap
    uint64_t turn_count;
    uint64_t event_count;    // that it is to play
    uint64_t pause_at_event; // where a stream must hand back to the schedule
    bool is_past_from;
    struct chunk_source chunks;
    bool may_go_on;      // during replay_advance
    uint64_t played_ns;  // by that call,
    uint64_t last_event; // unless it gets to this event first
    size_t played_scan_count, finished_scan_count;

    struct process_state *processes;
    size_t process_count;
    ARRAY(struct stream) streams;
    struct id_map stream_indexes;         // by process and number
    ARRAY(struct thread_state *) threads; // by id; NULL outside their process's life
    struct block_store store;
    struct address_index ancestors_addresses;
    struct id_map handle_paths;
    struct id_map counter_indexes; // see find_counter
    uint64_t span_serial;
    uint32_t slot_count;
    ARRAY(uint32_t) vacant_slots;

    const struct trace_scan *scan; // during on_scan
    struct heap_graph *graph;      // that scan's, once a listener has asked

    struct corrected_clock clock;
};

#define AUDIENCE_AT(process, callback, step)                                                       \
    (process)->audience.starts[(offsetof(struct listener, callback) - FIRST_CALLBACK) /            \
                                   sizeof(void (*)(void)) +                                        \
                               (step)]

// The statement that follows gets each `listener`.
#define FOR_AUDIENCE(process, callback)                                                            \
    for (uint32_t each = AUDIENCE_AT(process, callback, 0),                                        \
                  past = AUDIENCE_AT(process, callback, 1);                                        \
         each < past; each++)                                                                      \
        for (const struct listener *listener = (process)->audience.listeners.items[each];          \
             listener; listener = NULL)

#define NOTIFY(process, callback, ...)                                                             \
    FOR_AUDIENCE(process, callback) listener->callback(listener->context, __VA_ARGS__)

static inline bool hears_of_blocks(const struct listener *listener) {
    return listener->on_alloc || listener->on_free || listener->on_block_end;
}

static inline uint64_t now_ns(const struct replay *replay) {
    return replay->result.now.time_ns;
}

static inline uint64_t later_of(uint64_t first_ns, uint64_t second_ns) {
    return first_ns > second_ns ? first_ns : second_ns;
}

static inline void advance_to(struct replay *replay, const struct event *event) {
    replay->result.now.time_ns = later_of(now_ns(replay), event->time_ns);
    replay->result.now.event++;
}

// replay.c
// Sets up the trace's processes that are new to the replay.
void adopt_processes(struct replay *replay);
// False if the options name what the trace lacks.
bool check_options(struct replay *replay, struct error *error);

// schedule.c
// Plays up to `played_ns` if it `may_go_on`, and otherwise to the end.
bool run_schedule(struct replay *replay, struct error *error);
// Gives each stream its chunks, and counts each process's `open_streams`.
void seek_streams(struct replay *replay);

// late_start.c
// Passes over the blocks' events from before the trace's start, and returns the first other one.
const struct event *skip_early_blocks(struct replay *replay, const struct event *event,
                                      const struct event *end, uint64_t limit_ns);
void play_open_levels(struct replay *replay, struct stream *stream, struct cursor *payload);
// The name of a span or task whose begin is from before the start.
uint32_t earlier_name(struct replay *replay);

// stream.c
// Plays events up to `limit_ns`, or fewer. False when the stream has no more.
bool stream_play(struct replay *replay, struct stream *stream, uint64_t limit_ns);
uint64_t stream_next_ns(const struct replay *replay, const struct stream *stream);
void stream_release(struct replay *replay, struct stream *stream);

// records.c
void enter_handle(struct replay *replay, struct thread_state *thread, uint64_t handle);
void play_record(struct replay *replay, struct stream *stream, const struct event *event);
// `fallback` if the stream never defined the id.
uint32_t translate_rare_id(const struct stream *stream, const struct id_translation *ids,
                           uint64_t id, uint32_t fallback);
// Counts the faults that the marks tell of, and takes off all but ID_IS_DROPPED.
uint32_t unmark_name(const struct thread_state *thread, uint32_t name);

static inline uint32_t translate_id(const struct stream *stream, const struct id_translation *ids,
                                    uint64_t id, uint32_t fallback) {
    return __builtin_expect(id - 1 < ids->dense.count, 1)
               ? ids->dense.items[id - 1]
               : translate_rare_id(stream, ids, id, fallback);
}

static inline uint32_t translate_stack(const struct stream *stream, uint64_t id) {
    uint32_t stack = translate_id(stream, &stream->stacks, id, UNKNOWN_STACK);
    if (__builtin_expect(stack & ID_IS_CUT, 0))
        stream->process->result->faults.cut_stacks += stream->thread->is_counted;
    return stack & ~(uint32_t)ID_IS_CUT;
}

// spans.c
void open_root_span(struct replay *replay, struct thread_state *thread);
void begin_span(struct replay *replay, struct thread_state *thread, enum span_kind kind,
                uint32_t name);
void end_span(struct replay *replay, struct thread_state *thread);
void enter_span(struct replay *replay, struct thread_state *thread, uint32_t path);
void exit_span(struct replay *replay, struct thread_state *thread);
void inherit_span(struct replay *replay, struct thread_state *thread, const struct open_span *span);
// Closes all but the root, as unfinished. Returns how many the thread itself had opened.
uint64_t abandon_spans(struct replay *replay, struct thread_state *thread);
void close_root_span(struct replay *replay, struct thread_state *thread);
void start_counting(struct replay *replay, struct thread_state *thread);
void set_flushing(struct replay *replay, struct thread_state *thread, bool is_flushing);
void add_to_counter(struct replay *replay, struct thread_state *thread, uint32_t name,
                    int64_t delta);
// Where the thread's label and counters go.
struct span_instance *innermost_instance(const struct thread_state *thread);

// tasks.c
// `name` is translated.
void open_task(struct replay *replay, struct thread_state *thread, uint64_t task, uint32_t name,
               uint64_t parent);
void enter_task(struct replay *replay, struct thread_state *thread, uint64_t task);
void leave_task(struct replay *replay, struct thread_state *thread, uint64_t task);
void close_task(struct replay *replay, struct thread_state *thread, uint64_t task);
void label_task(struct thread_state *thread, uint64_t task, struct byte_range text);
bool task_is_open(const struct process_state *process, uint64_t task);
// After start_counting, for the process's chosen threads.
void start_counting_tasks(struct replay *replay, struct process_state *process);
// Takes every thread out of its tasks first. With `is_stop` that is no fault.
void close_all_tasks(struct replay *replay, struct process_state *process, bool is_stop);

// loose_spans.c
// For the free of a block whose instance has SERIAL_IN_TASK. True if it has outlived that.
bool depart_from_task(struct process_state *process, uint64_t serial, uint64_t bytes);
// Returns the live bytes of tasks that no thread's root has.
uint64_t release_tasks(struct process_state *process);

// heap_runs.c
// Plays the heap's events that are before `limit_ns`, and returns the first event of another sort.
const struct event *play_heap_events(struct replay *replay, struct stream *stream,
                                     const struct event *event, const struct event *end,
                                     uint64_t limit_ns);

// heap.c
// As play_heap_events, one at a time.
const struct event *play_each_heap_event(struct replay *replay, struct stream *stream,
                                         const struct event *event, const struct event *end,
                                         uint64_t limit_ns);
// Any one allocation or free, in the heap or in a pool.
void play_block_event(struct replay *replay, struct stream *stream, const struct event *event);
// NULL if the process has never used the pool.
struct block_table *find_pool_table(struct process_state *process, uint32_t pool);
void set_hidden_size(struct replay *replay, struct process_state *process, uint64_t address,
                     uint64_t size_bytes);
void end_block(struct replay *replay, const struct block *block, enum block_fate fate);

void end_blocks(struct replay *replay, struct process_state *process, enum block_fate fate);
void release_blocks(struct replay *replay, struct process_state *process);

// mappings.c
void play_map(struct replay *replay, struct thread_state *thread, uint64_t address, uint64_t bytes,
              uint32_t stack, bool is_remap);
void play_unmap(struct replay *replay, struct thread_state *thread, uint64_t address,
                uint64_t bytes, uint32_t caller, bool is_remap);
void end_mappings(struct replay *replay, struct process_state *process, enum block_fate fate);
// The stack that mapped the address, or UNKNOWN_STACK.
uint32_t mapping_stack_at(const struct process_state *process, uint64_t address);

// process.c
// Makes the stream's next events this thread's.
void switch_thread(struct replay *replay, struct stream *stream, uint32_t number, uint32_t tid);
void name_thread(struct replay *replay, struct process_state *process, uint32_t number,
                 uint32_t name);
// NULL if the thread has had no event.
struct thread_state *find_thread(const struct replay *replay, const struct process_state *process,
                                 uint32_t number);
bool thread_is_chosen(const struct replay *replay, const struct thread_info *thread);
void start_process(struct replay *replay, struct process_state *process);
void start_window(struct replay *replay);
// After its last event. `is_stop` if it is the replay that ends, not the process.
void idle_process(struct replay *replay, struct process_state *process, bool is_stop);
void end_process(struct replay *replay, struct process_state *process, bool is_stop);

// fork.c
void count_family_events(struct replay *replay);
void fork_process(struct replay *replay, struct process_state *child);

// inherited_blocks.c
void inherit_blocks(struct replay *replay, struct process_state *parent,
                    struct process_state *child);
// For each allocation of a process that `is_indexed`.
void index_address(struct replay *replay, struct process_state *process, uint64_t address);
// For each free of a process that has children.
void keep_for_children(struct replay *replay, struct process_state *process,
                       const struct live_block *block, uint32_t pool);
// NULL if no ancestor had the block at the fork. Otherwise `*owner` is the one that did.
const struct live_block *find_inherited_block(const struct replay *replay,
                                              struct process_state **owner, uint64_t address,
                                              uint32_t pool);
// For a process that has ended: releases the blocks that no forked child can free any more.
void release_unneeded_blocks(struct replay *replay, struct process_state *process);
// Visits the heap blocks that the process may have got from its ancestors and has not freed. After
// a fork among other threads, a few may not have been there.
typedef void live_block_visitor(const struct live_block *block, void *context);
void visit_inherited_blocks(const struct replay *replay, const struct process_state *process,
                            live_block_visitor *visit, void *context);

// cpu_samples.c
void start_cpu_account(const struct replay *replay, struct process_state *process);
void play_cpu_sample(struct replay *replay, struct stream *stream, struct cursor *payload);
void play_cpu_clock(struct replay *replay, struct process_state *process, struct cursor *payload);
void add_cpu_totals(struct replay_result *result, const struct trace_process *info,
                    const struct cpu_totals *part);
void describe_cpu_totals(const struct cpu_totals *cpu, struct health *health);

// heap_graph.c
void play_scan(struct replay *replay, const struct trace_scan *scan);

// result.c
// Adds up what the processes found, and puts it into words.
void conclude_result(const struct replay *replay, struct replay_result *result);
void release_result(struct replay_result *result);

// faults.c
void describe_faults(const struct replay_faults *faults, struct health *health);

#endif
