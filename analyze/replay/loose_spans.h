// What spans.c, loose_spans.c and tasks.c share.
//
// A task, and any span that begins inside one, is *loose*: no thread's stack holds it for good, so
// it lives in a tree of its own. A thread that is in it has a *stretch* on its stack, which
// collects as any span does and is added to the loose span when it ends. Where a task's parent is
// on a stack, an *anchor* stands for that parent in the tree.
#ifndef ANALYZE_REPLAY_LOOSE_SPANS_H
#define ANALYZE_REPLAY_LOOSE_SPANS_H

#include "analyze/replay/state.h"

struct stretch_place {
    struct thread_state *thread;
    size_t depth;
};

struct loose_span {
    struct open_span sums; // of its ended stretches, and of the ended instances below it
    struct loose_span *parent, *first_child, *next_sibling, *previous_sibling; // all open
    ARRAY(struct stretch_place) stretches; // that go on, in order of start
    // Of a task, the outermost span that its latest leave suspended. Of such a span, the next one
    // inside it.
    struct loose_span *suspended;
    struct loose_span *earlier_suspended; // these two are of the outermost: that of another leave,
    uint32_t suspending_thread;           // and who left
    uint32_t lineage;
    bool is_anchor;
    bool is_adopted; // a task from before a late start, which may have been closed by then
    bool is_chosen;  // a chosen thread has had to do with it, or with one below it
};

// What is kept of a loose span for as long as a live block or a later task may ask for it.
struct lineage {
    struct loose_span *open; // NULL once it has ended; then these two count:
    uint64_t live_bytes;     // of its own blocks
    uint32_t heir;           // the lineage above it, or NO_ID; in a vacant one, the next
    uint32_t references;
    uint32_t path;
    uint32_t depth : 31;
    uint32_t was_parent : 1; // since it was closed, or since it was last spared for that
};

struct closed_task {
    uint64_t task;
    uint32_t lineage;
};

struct task_table {
    ARRAY(struct lineage) lineages;
    uint32_t first_vacant;
    struct id_map by_serial, by_task; // to lineages
    ARRAY(struct closed_task) closed; // a ring, once it is full
    size_t oldest_closed;
    uint64_t rootless_bytes; // live, of ended instances with no open one above them
    // Each call earns some, and walking the tree or a stack spends them. So a tangle of tasks takes
    // linear time too, and ends with a warning.
    int64_t spare_steps;
};

// spans.c
// Gives the innermost span its time so far. Every change to a thread's stack lies between the two.
void stop_clock(struct replay *replay, struct thread_state *thread);
void resume_clock(struct replay *replay, struct thread_state *thread);
// Gives the entry no slot, and tells no listener.
struct open_span *push_entry(struct replay *replay, struct thread_state *thread,
                             enum span_kind kind, uint32_t path);
// All but latency and persistent bytes, which do not add up.
void add_metrics(struct span_metrics *sum, const struct span_metrics *more);
// Completes the instance's metrics, as they are if it ends now.
void conclude_span(const struct replay *replay, struct open_span *span);
// `inner` is concluded.
void add_to_outer(struct open_span *outer, const struct open_span *inner);
// With `is_stretch`, of that too.
void notify_of_end(const struct process_state *process, struct open_span *span, bool is_stretch);
void release_instance(struct replay *replay, struct span_instance *instance);
// Counts the fault. Carrying can make a path deeper than any thread's stack.
bool is_too_deep(struct replay *replay, const struct thread_state *thread);
// Takes the innermost entry off. True if it is a span that the thread itself had opened.
bool abandon_span(struct replay *replay, struct thread_state *thread);

static inline uint32_t take_slot(struct replay *replay) {
    return replay->vacant_slots.count ? replay->vacant_slots.items[--replay->vacant_slots.count]
                                      : replay->slot_count++;
}

static inline void add_stretch(struct open_span *sums, const struct open_span *stretch) {
    add_metrics(&sums->instance.self, &stretch->instance.self);
    sums->self_live_bytes += stretch->self_live_bytes;
    sums->own_self_corrected_ns += stretch->own_self_corrected_ns;
}

// loose_spans.c
struct task_table *tasks_of(struct process_state *process);
// False, and a fault, if the process has none to spare.
bool may_take_steps(struct process_state *process);
// These two take NO_ID.
uint32_t hold_lineage(struct task_table *tasks, uint32_t id);
void drop_lineage(struct task_table *tasks, uint32_t id);
// The lineage's own span if that is open, or else the nearest one above it; or NULL.
struct loose_span *nearest_open(struct task_table *tasks, uint32_t id);
// What a task that the thread opens hangs from: NULL at the root.
struct loose_span *innermost_loose(struct thread_state *thread);
struct loose_span *open_loose(struct replay *replay, struct thread_state *thread,
                              struct loose_span *parent, enum span_kind kind, uint32_t path,
                              uint32_t depth);
// The thread has to do with the span, so listeners hear of it if they do of the thread.
void choose_loose(struct replay *replay, const struct thread_state *thread,
                  struct loose_span *span);
void notify_of_loose_begin(struct replay *replay, struct loose_span *span);
// It has no stretch left. Its numbers can be read until it is released.
void finish_loose(struct replay *replay, struct loose_span *span);
void release_loose(struct replay *replay, struct loose_span *span);
// For the thread's innermost span, which has an anchor and is ending.
void notify_of_anchored_end(struct replay *replay, struct thread_state *thread);
void move_anchor_out(struct thread_state *thread);

// tasks.c
void begin_in_task(struct replay *replay, struct thread_state *thread, enum span_kind kind,
                   uint32_t path);
// If the innermost entry is a task's, the thread leaves it.
void end_in_task(struct replay *replay, struct thread_state *thread);
void enter_remainder(struct replay *replay, struct thread_state *thread, uint64_t task,
                     uint32_t path);

#endif
