#include "collector/cpu_samples.h"

#include "collector/cpu_signal.h"
#include "collector/cpu_threads.h"
#include "collector/patched_calls.h"
#include "collector/stack/sample_walk.h"
#include "collector/system/aside.h"
#include "collector/system/kernel.h"

enum {
    // Three ticks of the slowest kernel. A signal that is later than this was blocked, and its
    // stack says nothing of the time that has passed.
    MAX_DELAY_NS = 30000000,
    // The process's clock takes time for each thread, so it is read seldom.
    SAMPLES_PER_CLOCK_READING = 64,
    // Some milliseconds. Asking who handles the signal at every checkpoint would cost 1%.
    RECLAIM_TICKS = 1 << 23,
    // What a hook calls in the C library and the vDSO is no deeper than this.
    MAX_HELPER_FRAMES = 3,
};

void thread_samples_reset(struct thread_samples *samples) {
    samples->tracer_ns = samples->waiting_ns = samples->written_count = 0;
}

// By this the analyzer knows how much time no sample stands for.
static void write_process_clock(struct stream *stream) {
    struct timespec used = {0};
    if (KERNEL(clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
        STREAM_RECORD(stream, RECORD_CPU_CLOCK,
                      (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec,
                      cpu_clock_is_user_only() ? CPU_USER_ONLY : 0);
}

static void write_sample(struct thread_samples *samples, struct stream *stream, uint32_t stack,
                         uint64_t cpu_ns) {
    STREAM_RECORD(stream, RECORD_CPU_SAMPLE, stack, cpu_ns, samples->tracer_ns);
    samples->tracer_ns = 0;
    if (samples->written_count++ % SAMPLES_PER_CLOCK_READING == 0)
        write_process_clock(stream);
}

static void write_waiting(void *context) {
    struct recorder *recorder = context;
    struct thread_samples *samples = cpu_thread_samples();
    if (!samples->waiting_ns)
        return;
    uint32_t stack = intern_calls(&recorder->capture, &recorder->stream, &samples->waiting_calls);
    write_sample(samples, &recorder->stream, stack, samples->waiting_ns);
    samples->waiting_ns = 0;
}

// False if the hook is not what was interrupted: a handler runs on top of it, or has jumped out.
// Borrowing a recorder here would make a second stream, and every later event dearer.
static bool take_in_hook(struct thread_samples *samples, const struct interruption *at,
                         uint64_t cpu_ns) {
    struct recorder *recorder = this_thread.recorder;
    bool is_in_real_call = this_thread.realloc_depth;
    if (samples->waiting_ns && is_in_real_call) {
        samples->waiting_ns += cpu_ns;
        return true;
    }
    if (samples->waiting_ns)
        return false;
    struct call_addresses *calls = &samples->waiting_calls;
    module_table_forget(&samples->modules);
    walk_interrupted(&at->registers, &recorder->capture.own_stack, &samples->modules, calls);
    if (is_in_real_call) {
        samples->waiting_ns = cpu_ns;
        stream_request_checkpoint(&recorder->stream);
        return true;
    }
    for (size_t i = 0; i < calls->count && i <= MAX_HELPER_FRAMES; i++) {
        if (range_holds(&process.own_code, calls->addresses[i])) {
            samples->tracer_ns += cpu_ns;
            return true;
        }
    }
    return false;
}

static void take_of_program(struct thread_samples *samples, const struct interruption *at,
                            uint64_t cpu_ns) {
    if (this_thread.epoch == EPOCH_IN_HOOK && this_thread.recorder &&
        take_in_hook(samples, at, cpu_ns))
        return;
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    write_sample(samples, &recorder->stream,
                 capture_interrupted(&recorder->capture, &recorder->stream, &at->registers),
                 cpu_ns);
    recorder_give_back(recorder);
}

void cpu_sample_take(const struct interruption *at) {
    struct thread_samples *samples = cpu_thread_samples();
    uint64_t start_ns = cpu_thread_time_ns();
    if (!samples || !process.recording || !process.settings.cpu_hz ||
        process.exit_phase != NOT_EXITING)
        return cpu_thread_stop();
    if (start_ns <= samples->counted_until_ns)
        return;
    uint64_t cpu_ns = start_ns - samples->counted_until_ns;
    // A signal also waits for a system call to end, but then its stack is the right one.
    bool is_late =
        cpu_ns > NS_PER_SECOND / process.settings.cpu_hz + MAX_DELAY_NS && !at->follows_system_call;
    uintptr_t address = at->registers.values[CFI_RETURN_ADDRESS];
    if (range_holds(&process.own_code, address) || range_list_holds(&trampoline_areas, address))
        samples->tracer_ns += cpu_ns;
    else if (!is_late)
        take_of_program(samples, at, cpu_ns);
    uint64_t end_ns = cpu_thread_time_ns();
    samples->counted_until_ns = end_ns > start_ns ? end_ns : start_ns;
    samples->tracer_ns += samples->counted_until_ns - start_ns;
}

void cpu_samples_pass_checkpoint(struct recorder *recorder) {
    const struct thread_samples *samples = cpu_thread_samples();
    if (!samples)
        return;
    static __thread uint64_t reclaimed_ticks;
    if (recorder->stream.writer.ticks - reclaimed_ticks >= RECLAIM_TICKS) {
        reclaimed_ticks = recorder->stream.writer.ticks;
        sample_signal_reclaim();
    }
    if (samples->waiting_ns && !recorder->borrowed)
        run_aside(write_waiting, recorder);
}

static void write_tracer_time(struct recorder *recorder) {
    struct thread_samples *samples = cpu_thread_samples();
    if (samples && samples->tracer_ns)
        write_sample(samples, &recorder->stream, EMPTY_STACK, 0);
}

void cpu_samples_end_thread(void) {
    struct recorder *recorder = cpu_thread_samples()->tracer_ns ? recorder_take() : NULL;
    if (!recorder)
        return;
    write_tracer_time(recorder);
    recorder_give_back(recorder);
}

void cpu_samples_end_process(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    write_tracer_time(recorder);
    write_process_clock(&recorder->stream);
    recorder_give_back(recorder);
}
