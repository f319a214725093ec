// A recorder is all that one thread needs to record: a stream, and the tables of what the stream
// has defined. Every hook takes its thread's recorder, writes, and gives it back. Takes no lock.
//
// A thread keeps its recorder until it ends, and then the next new thread gets it. A signal handler
// that interrupts a hook, and a thread past its destructors, borrow a free one for each call.
#ifndef COLLECTOR_RECORDER_H
#define COLLECTOR_RECORDER_H

#include "collector/format/ring.h"
#include "collector/function_spans.h"
#include "collector/readings/metrics.h"
#include "collector/span_path.h"
#include "collector/stack/capture.h"
#include "collector/stream/names.h"

struct recorder {
    uint64_t epoch; // of the process, when this recorder last looked
    bool borrowed;
    bool hides_allocations;
    bool is_asleep;      // it has neither tables nor a stream, since an attachment has ended
    uint32_t generation; // of the ring, at its last keyframe
    struct open_functions functions;
    struct stream stream;
    struct recorder *next;
    uint64_t process;
    _Atomic uint32_t holder;       // a thread's kernel id, or one of enum holder
    const uint64_t *holders_epoch; // in the holder's struct thread_state
    struct thread_metrics metrics;
    struct name_table names;
    uint64_t next_task; // in a range of numbers that is this recorder's; 0 before the first
    struct span_path path;
    struct stack_capture capture;
};

enum holder { HOLDER_NONE = 0, HOLDER_RETIRED = INT32_MAX - 1, HOLDER_BORROWER = INT32_MAX };

// glibc keeps this many keys' values in the thread itself.
enum { KEYS_WITHOUT_ALLOCATION = 32 };

// Values that the process's epoch never has.
#define EPOCH_STALE UINT64_MAX
#define EPOCH_IN_HOOK (UINT64_MAX - 1)
// Another process may begin a generation, so in a ring the fast path fails by this bit, and the
// next step looks at the ring too.
#define EPOCH_OF_RING (UINT64_C(1) << 62)

struct thread_state {
    uint64_t epoch;
    struct recorder *recorder;
    uint32_t number;
    uint32_t pause_depth;
    bool ended;
    bool has_retired_recorders;
    uint8_t realloc_depth; // while it is not 0, a scan would find a block's contents in no block
    bool in_tracer;        // what the thread allocates now is the tracer's own
};

extern HIDDEN __thread struct thread_state this_thread;

// `epoch` is what the thread's was before the hook.
struct recorder *recorder_take_slowly(uint64_t epoch);
void recorder_give_back_slowly(struct recorder *recorder);

bool thread_hides_allocations(void);

// Whether the process has had an event.
bool recorders_exist(void);
// From now on threads hand their recorders on when they end. Calls pthread_key_create.
void recorders_watch_thread_ends(void);
// The host is about to make these addresses unreadable, and a thread's stack may be among them.
void recorders_exclude(struct address_range range);
bool recorders_have_buffer_at(struct address_range range);
// Takes the calling thread's recorder out of the host's mlockall.
void recorder_unlock_own(void);

// Call the rest aside.
// After recording has stopped: writes out and unmaps every recorder that is not in a hook.
void recorders_retire_all(void);
// The same at the end of an attachment, but they can wake for the next. True if all are asleep, and
// no other thread is doing anything aside.
bool recorders_put_to_sleep(void);
// Gets every thread's events into the trace, and has later ones written at once.
void recorders_flush_for_exit(void);
// Leaves the parent's recorders behind; the thread goes on inside its open spans.
void recorders_after_fork(void);

ALWAYS_INLINE bool is_current_in_ring(uint64_t epoch) {
    return epoch == (atomic_load_explicit(&gate.epoch, memory_order_relaxed) | EPOCH_OF_RING) &&
           this_thread.recorder->generation == ring_generation(process.ring_position);
}

// NULL if nothing is being recorded.
ALWAYS_INLINE struct recorder *recorder_take(void) {
    uint64_t epoch = this_thread.epoch;
    // The mark comes before the look at the gate: retiring does the two the other way round.
    this_thread.epoch = EPOCH_IN_HOOK;
    signal_fence();
    if (unlikely(epoch != atomic_load_explicit(&gate.epoch, memory_order_relaxed)))
        return recorder_take_slowly(epoch);
    return this_thread.recorder;
}

// NULL, with nothing changed, if recorder_take_in_span would call anything or return NULL, or if
// the clock is not QUICK_CLOCK.
ALWAYS_INLINE struct recorder *recorder_take_quickly(void) {
    uint64_t epoch = this_thread.epoch;
    this_thread.epoch = EPOCH_IN_HOOK;
    signal_fence();
    struct recorder *recorder = this_thread.recorder;
    if (likely(epoch == atomic_load_explicit(&gate.epoch, memory_order_relaxed) && recorder &&
               !recorder->functions.count && process.clock.kind == QUICK_CLOCK->kind))
        return recorder;
    this_thread.epoch = epoch;
    return NULL;
}

// Undoes recorder_take_quickly, when nothing has been written. Returns NULL.
ALWAYS_INLINE struct recorder *recorder_put_back(const struct recorder *recorder) {
    this_thread.epoch = recorder->epoch;
    return NULL;
}

// For a hook whose event belongs to the innermost span.
ALWAYS_INLINE struct recorder *recorder_take_in_span(const uintptr_t *hook_frame) {
    struct recorder *recorder = recorder_take();
    if (recorder && unlikely(recorder->functions.count))
        end_vanished_functions(recorder, hook_frame);
    return recorder;
}

ALWAYS_INLINE bool recorder_is_at_checkpoint(struct recorder *recorder) {
    signal_fence();
    return writer_event_count(&recorder->stream.writer) >=
           atomic_load_explicit(&recorder->stream.checkpoint, memory_order_relaxed);
}

ALWAYS_INLINE void recorder_give_back(struct recorder *recorder) {
    if (unlikely(recorder_is_at_checkpoint(recorder))) {
        recorder_give_back_slowly(recorder);
        return;
    }
    this_thread.epoch = recorder->epoch;
}

#endif
