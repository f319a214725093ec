#include "collector/recorder.h"

#include "collector/cpu_threads.h"
#include "collector/file/chunk_packer.h"
#include "collector/file/trace_file.h"
#include "collector/keyframes.h"
#include "collector/languages/perf_map.h"
#include "collector/lifecycle.h"
#include "collector/readings/resident.h"
#include "collector/scans.h"
#include "collector/stack/libunwind_walk.h"
#include "collector/system/aside.h"
#include "collector/system/descriptor.h"
#include "collector/system/text.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum {
    MAX_EVENTS_BETWEEN_CHECKPOINTS = 1024,
    THREAD_NAME_BYTES = 16,
    FLUSH_WAIT_US = 100,
    FLUSH_WAIT_ROUNDS = 20000,
    // Ample time for a store that another core has made to become visible.
    SETTLE_US = 1000,
    TOUCHED_BYTES = 16 << 10, // besides the tables that count themselves
};

__thread struct thread_state this_thread = {.epoch = EPOCH_STALE};

static _Atomic(struct recorder *) recorders;
static _Atomic(struct recorder *) last_looked_at;
static _Atomic uint32_t thread_count;
static pthread_key_t thread_end_key;
static _Atomic bool thread_end_key_exists;
static const struct recorder *forking_recorder; // in the parent; its thread is our number 1
static uint64_t forked_in;                      // the key of the recording that it has to do with

static void release_tables(struct recorder *recorder) {
    metrics_close(&recorder->metrics);
    capture_release(&recorder->capture);
    pages_release(&recorder->names.store);
    pages_release(&recorder->names.patched);
    pages_release(&recorder->functions.entries);
}

static bool set_up(struct recorder *recorder) {
    if (!recorder || !capture_start(&recorder->capture) || !stream_open(&recorder->stream)) {
        if (recorder)
            release_tables(recorder);
        trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
        return false;
    }
    recorder->process = process.key;
    if (process.ring_position)
        recorder->generation = ring_generation(process.ring_position) - 1; // a keyframe is due
    return true;
}

// The caller holds it.
static struct recorder *wake(struct recorder *recorder) {
    if (!recorder->is_asleep)
        return recorder;
    memset(&recorder->functions, 0, sizeof recorder->functions);
    memset(&recorder->stream, 0, sizeof recorder->stream);
    memset(&recorder->names, 0, sizeof recorder->names);
    memset(&recorder->capture, 0, sizeof recorder->capture);
    recorder->is_asleep = !set_up(recorder);
    if (!recorder->is_asleep)
        return recorder;
    recorder->holder = HOLDER_NONE;
    return NULL;
}

static struct recorder *create_recorder(void) {
    struct recorder *recorder = pages_map(sizeof *recorder);
    if (!set_up(recorder)) {
        pages_unmap(recorder, sizeof *recorder);
        return NULL;
    }
    pages_note_touched(TOUCHED_BYTES);
    recorder->holder = HOLDER_BORROWER;
    recorder->next = recorders;
    while (!atomic_compare_exchange_weak(&recorders, &recorder->next, recorder)) {
    }
    return recorder;
}

static bool change_holder(struct recorder *recorder, uint32_t from, uint32_t to) {
    return recorder->holder == from && atomic_compare_exchange_strong(&recorder->holder, &from, to);
}

static bool is_a_thread(uint32_t holder) {
    return holder != HOLDER_NONE && holder < HOLDER_RETIRED;
}

// A thread whose first event came after its destructors never gave its recorder back. Looking at
// one recorder for each that is about to be created keeps their number in proportion.
static struct recorder *take_from_dead_thread(void) {
    struct recorder *recorder = last_looked_at;
    last_looked_at = recorder = recorder && recorder->next ? recorder->next : recorders;
    uint32_t holder = recorder ? recorder->holder : HOLDER_NONE;
    bool is_taken = is_a_thread(holder) && KERNEL(tgkill, process.pid, holder, 0) == -ESRCH &&
                    change_holder(recorder, holder, HOLDER_BORROWER);
    return is_taken ? recorder : NULL;
}

static struct recorder *acquire(void) {
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next)
        if (change_holder(recorder, HOLDER_NONE, HOLDER_BORROWER))
            return wake(recorder);
    struct recorder *recorder = take_from_dead_thread();
    return recorder ? wake(recorder) : create_recorder();
}

static void record_thread_name(struct recorder *recorder, uint32_t thread, const char *name) {
    uint8_t *out = put_varint(stream_record_start(&recorder->stream), thread);
    stream_define(&recorder->stream, RECORD_THREAD_NAME, put_text(out, name, strcspn(name, "\n")));
}

static void record_own_name(struct recorder *recorder) {
    char name[THREAD_NAME_BYTES + 1] = "";
    if (KERNEL(prctl, PR_GET_NAME, name) == 0)
        record_thread_name(recorder, this_thread.number, name);
}

static void write_keyframe(struct recorder *recorder) {
    keyframe_write(recorder);
    record_own_name(recorder);
}

bool thread_hides_allocations(void) {
    return process.pause_depth > 0 || this_thread.pause_depth || this_thread.in_tracer ||
           libunwind_is_running();
}

static void catch_up_with_process(struct recorder *recorder) {
    recorder->epoch = gate.epoch | (process.ring_position ? EPOCH_OF_RING : 0);
    recorder->hides_allocations = thread_hides_allocations();
    if (!capture_catch_up(&recorder->capture) ||
        (process.ring_position && recorder->generation != ring_generation(process.ring_position)))
        write_keyframe(recorder);
    stream_request_checkpoint(&recorder->stream);
}

static struct recorder *acquire_for_this_thread(bool borrowed) {
    uint32_t tid = (uint32_t)kernel_tid();
    struct recorder *recorder = acquire();
    if (!recorder)
        return NULL;
    if (!this_thread.number)
        this_thread.number = ++thread_count;
    recorder->borrowed = borrowed;
    if (recorder->stream.thread != this_thread.number)
        capture_change_thread(&recorder->capture);
    stream_serve(&recorder->stream, this_thread.number, tid);
    span_path_reset(&recorder->path, !borrowed);
    recorder->functions.count = 0;
    metrics_close(&recorder->metrics);
    catch_up_with_process(recorder);
    recorder->holders_epoch = &this_thread.epoch;
    recorder->holder = borrowed ? HOLDER_BORROWER : tid;
    return recorder;
}

static struct recorder *attach(void) {
    struct recorder *recorder = acquire_for_this_thread(false);
    if (!recorder)
        return NULL;
    this_thread.recorder = recorder;
    if (forking_recorder && forked_in == process.key && this_thread.number == 1) {
        keyframe_inherit_spans(recorder, forking_recorder);
        recorder->functions = forking_recorder->functions;
    }
    record_own_name(recorder);
    // The key is among the first of the process, for which this does not allocate.
    if (thread_end_key_exists)
        pthread_setspecific(thread_end_key, recorder);
    cpu_thread_start(); // if the C library made the thread, without passing a hook
    return recorder;
}

// Either a signal handler is calling, or one jumped out of a hook, which will never finish.
static struct recorder *take_while_in_hook(void) {
    struct recorder *borrowed = acquire_for_this_thread(true);
    if (!borrowed || this_thread.in_tracer || capture_may_be_inside_hook(&borrowed->capture))
        return borrowed;
    borrowed->holder = HOLDER_NONE;
    struct recorder *own = this_thread.recorder;
    trace_file_notice(NOTICE_EVENTS_ABANDONED, 1);
    write_keyframe(own);
    catch_up_with_process(own);
    return own;
}

struct taking {
    bool was_in_hook;
    struct recorder *recorder;
};

static void take_aside(void *context) {
    struct taking *taking = context;
    // Again, since a fork or a signal handler's hook may have come in between.
    this_thread.epoch = EPOCH_IN_HOOK;
    if (!process.recording)
        return;
    if (this_thread.recorder && this_thread.recorder->is_asleep) {
        this_thread.recorder->holder = HOLDER_NONE;
        this_thread.recorder = NULL;
    }
    // After a fork that bypassed the C library, a new thread may have been the first to notice.
    if (this_thread.recorder && this_thread.recorder->process != process.key)
        this_thread = (struct thread_state){.epoch = EPOCH_IN_HOOK};
    struct recorder *recorder = this_thread.recorder;
    if (!recorder) {
        // After vfork the thread's kernel id is the child's, which is about to go.
        bool lasting = !this_thread.ended && kernel_pid() == process.pid;
        recorder = lasting ? attach() : acquire_for_this_thread(true);
    } else if (taking->was_in_hook) {
        recorder = take_while_in_hook();
    } else {
        catch_up_with_process(recorder);
    }
    // Recording may have stopped between our look at it and the recorder's look at the epoch.
    taking->recorder = process.recording ? recorder : NULL;
    if (recorder && recorder->borrowed && !taking->recorder)
        recorder->holder = HOLDER_NONE;
}

static void retire_own_and_idle(void *unused);

static NOINLINE struct recorder *take_after_change(uint64_t epoch) {
    lifecycle_notice_fork();
    struct taking taking = {.was_in_hook = epoch == EPOCH_IN_HOOK};
    if (process.recording)
        run_aside(take_aside, &taking);
    if (taking.recorder && !taking.recorder->borrowed)
        return taking.recorder;
    bool interrupts_hook = taking.was_in_hook && this_thread.recorder;
    this_thread.epoch = interrupts_hook ? EPOCH_IN_HOOK : EPOCH_STALE;
    if (process.end_attachment) {
        if (!process.recording && !interrupts_hook && !is_aside)
            process.end_attachment();
    } else if (!taking.recorder && gate.epoch && !interrupts_hook &&
               !this_thread.has_retired_recorders) {
        this_thread.has_retired_recorders = true;
        run_aside(retire_own_and_idle, NULL);
    }
    return taking.recorder;
}

struct recorder *recorder_take_slowly(uint64_t epoch) {
    return is_current_in_ring(epoch) ? this_thread.recorder : take_after_change(epoch);
}

static void flush(void *context) {
    struct recorder *recorder = context;
    if (keyframe_is_due(recorder) && process.exit_phase == NOT_EXITING)
        return write_keyframe(recorder);
    bool measuring = recorder->metrics.is_open;
    if (measuring)
        metrics_suspend(&recorder->metrics, &recorder->stream);
    if (process.exit_phase == NOT_EXITING && !recorder->borrowed)
        record_own_name(recorder);
    stream_flush(&recorder->stream);
    if (measuring)
        metrics_resume(&recorder->metrics);
}

static void pass_checkpoint(struct recorder *recorder) {
    struct stream *stream = &recorder->stream;
    if (unlikely(process.settings.cpu_hz))
        cpu_samples_pass_checkpoint(recorder);
    if (unlikely(process.attachment))
        lifecycle_check_attachment(stream->writer.ticks);
    resident_record_if_due(stream);
    perf_map_checkpoint(stream->writer.ticks);
    // A record may have flushed the chunk in the middle of a hook, where no keyframe can be.
    if (stream_room(stream) == 0 || process.exit_phase != NOT_EXITING || keyframe_is_due(recorder))
        run_aside(flush, recorder);
    uint32_t until_claim = sole_stream_claim_if_due(
        &stream->claim, (uint32_t)stream->flushed_events + writer_event_count(&stream->writer));
    uint32_t room = stream_room(stream);
    room = MIN(MIN(room, until_claim), MAX_EVENTS_BETWEEN_CHECKPOINTS);
    // The exiting thread sets the phase and then zeroes this, so one of the two takes effect.
    stream->checkpoint = writer_event_count(&stream->writer) + room;
    if (process.exit_phase != NOT_EXITING)
        stream->checkpoint = 0;
}

void recorder_give_back_slowly(struct recorder *recorder) {
    pass_checkpoint(recorder);
    if (recorder->borrowed)
        recorder->holder = HOLDER_NONE;
    else if (recorder == this_thread.recorder)
        this_thread.epoch = recorder->epoch;
}

// Other keys' destructors may run later, and free; those calls borrow.
static void end_thread(void *unused) {
    (void)unused;
    scans_note_thread_end(HOOK_FRAME);
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    uint64_t mask = signals_block();
    end_patched_functions(recorder);
    record_own_name(recorder);
    stream_record_numbers(&recorder->stream, RECORD_THREAD_END, NULL, 0);
    metrics_close(&recorder->metrics);
    if (!recorder->borrowed) {
        recorder->holder = HOLDER_BORROWER;
        this_thread = (struct thread_state){EPOCH_STALE, NULL, this_thread.number, .ended = true};
    }
    recorder->borrowed = true;
    recorder_give_back_slowly(recorder);
    signals_restore(mask);
}

bool recorders_exist(void) {
    return recorders;
}

void recorders_watch_thread_ends(void) {
    thread_end_key_exists = pthread_key_create(&thread_end_key, end_thread) == 0 &&
                            thread_end_key < KEYS_WITHOUT_ALLOCATION;
    if (thread_end_key_exists && this_thread.recorder)
        pthread_setspecific(thread_end_key, this_thread.recorder);
}

void recorders_exclude(struct address_range range) {
    bool concerns_one = false;
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next)
        concerns_one |= capture_exclude(&recorder->capture, range);
    if (concerns_one)
        gate_announce_change();
}

bool recorders_have_buffer_at(struct address_range range) {
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next) {
        uintptr_t chunk = (uintptr_t)recorder->stream.writer.chunk;
        if (chunk && range_contains((struct address_range){chunk, SLOT_BYTES}, range))
            return true;
    }
    return false;
}

void recorder_unlock_own(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    KERNEL(munlock, recorder, sizeof *recorder);
    KERNEL(munlock, recorder->stream.writer.chunk, SLOT_BYTES);
    recorder_give_back(recorder);
}

// The thread may be gone, and its variables with it.
static bool holder_is_in_hook(const struct recorder *recorder) {
    uint64_t epoch = 0;
    return host_copy(&epoch, (uintptr_t)recorder->holders_epoch, sizeof epoch) &&
           epoch == EPOCH_IN_HOOK;
}

static void retire(struct recorder *recorder) {
    uint32_t holder = recorder->holder;
    bool is_idle = holder == HOLDER_NONE || (is_a_thread(holder) && !holder_is_in_hook(recorder));
    if (recorder->is_asleep || !is_idle || !change_holder(recorder, holder, HOLDER_RETIRED) ||
        !stream_close(&recorder->stream))
        return;
    release_tables(recorder);
    if (process.end_attachment) {
        recorder->is_asleep = true;
        recorder->holder = holder;
    }
}

// True if all are asleep.
static bool retire_idle(void) {
    // The gate has changed. A thread that missed this had marked itself before, without a fence.
    sleep_us(SETTLE_US);
    bool all_sleep = true;
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next) {
        retire(recorder);
        all_sleep &= recorder->is_asleep;
    }
    return all_sleep;
}

void recorders_retire_all(void) {
    retire_idle();
    chunk_packer_shrink();
    pool_shrink(&aside_stacks, ASIDE_STACK_BYTES);
}

bool recorders_put_to_sleep(void) {
    return retire_idle() && pool_taken_count(&aside_stacks) <= 1;
}

// A thread that was in a hook when all were retired comes here with its next one.
static void retire_own_and_idle(void *unused) {
    (void)unused;
    static _Atomic bool has_begun;
    if (this_thread.recorder && this_thread.recorder->process == process.key)
        retire(this_thread.recorder);
    if (!atomic_exchange(&has_begun, true))
        recorders_retire_all();
}

// A thread is often named after its first allocation, and may have been idle since.
static void record_other_name(struct recorder *own, const struct recorder *other) {
    char path[48];
    struct text text = text_in(path, sizeof path);
    text_add(&text, "/proc/self/task/");
    text_add_number(&text, other->stream.tid, 10);
    text_add(&text, "/comm");
    char name[THREAD_NAME_BYTES + 1];
    if (read_small_file(path, name, sizeof name))
        record_thread_name(own, other->stream.thread, name);
}

static void record_last_words(void) {
    struct recorder *own = recorders ? recorder_take() : NULL;
    if (!own)
        return;
    end_patched_functions(own);
    record_own_name(own);
    for (struct recorder *other = recorders; other; other = other->next)
        if (other != own && !other->is_asleep && other->holder == other->stream.tid)
            record_other_name(own, other);
    resident_record(&own->stream);
    recorder_give_back_slowly(own);
}

void recorders_flush_for_exit(void) {
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next)
        recorder->stream.checkpoint = 0;
    record_last_words();
    // The fast path has no fence between its commit and its look at the checkpoint. By now, system
    // calls later, a commit that missed the zero has long been visible.
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next) {
        for (int i = 0; i < FLUSH_WAIT_ROUNDS && recorder->stream.flushing; i++)
            sleep_us(FLUSH_WAIT_US);
        if (recorder->stream.writer.chunk)
            chunk_append(recorder->stream.writer.chunk, CHUNK_ANY_LENGTH);
    }
}

void recorders_after_fork(void) {
    forked_in = process.key;
    if (this_thread.recorder && !this_thread.recorder->is_asleep) {
        forking_recorder = this_thread.recorder;
        // If a signal handler forked, the hook that it interrupted must not finish in the parent's
        // slot.
        pages_replace(this_thread.recorder->stream.writer.chunk, SLOT_BYTES);
    } else if (this_thread.recorder || this_thread.number != 1) {
        forking_recorder = NULL;
    }
    for (struct recorder *recorder = recorders; recorder; recorder = recorder->next)
        metrics_close(&recorder->metrics);
    recorders = NULL;
    last_looked_at = NULL;
    thread_count = 1;
    this_thread = (struct thread_state){.epoch = EPOCH_STALE, .number = 1};
}
