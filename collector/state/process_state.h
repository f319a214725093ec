// What all threads of the traced process share. Nothing here allocates, locks or makes a system
// call.
#ifndef COLLECTOR_STATE_PROCESS_STATE_H
#define COLLECTOR_STATE_PROCESS_STATE_H

#include "collector/format/attaching.h"
#include "collector/format/pending.h"
#include "collector/format/ticks.h"
#include "collector/system/compiler.h"
#include "scanner/facts.h"

enum unwind_method { UNWIND_RULES, UNWIND_LIBUNWIND, UNWIND_CHECK };

enum scan_setting { SCAN_AUTO, SCAN_OFF, SCAN_ALL };

struct settings {
    const char *output;  // NULL for the default
    const char *session; // set by an ancestor whose trace this process joins, or NULL
    uint64_t sample_interval_bytes;
    uint64_t sample_seed; // 0 for a random one
    uint64_t max_size_bytes;
    uint64_t keep_bytes;
    uint64_t function_depth;
    uint32_t cpu_hz;  // 0 for no CPU samples
    uint32_t metrics; // a bit for each enum span_metric
    enum unwind_method unwind;
    enum scan_setting scan;
    bool portable_clock;
};

enum exit_phase { NOT_EXITING, EXIT_FLUSHING, EXIT_FLUSHED };

struct process_state {
    struct settings settings;
    struct clock_source clock;
    uint64_t key;
    uint32_t pid;
    uint64_t pid_namespace; // its inode; 0 without /proc
    struct address_range own_code;
    struct address_range loader_code;
    struct address_range literals; // the executable's, which can neither change nor be unloaded
    uint64_t *ring_position;       // shared by the process tree; NULL unless the trace is a ring
    const uint32_t *attachment;   // its state, likewise shared; NULL unless `attach` made the trace
    void (*end_attachment)(void); // for a hook to call once such a recording has stopped
    bool was_loaded_late;
    _Atomic bool recording;
    // The smallest stack that a thread was given without a guard page below it, or 0.
    _Atomic size_t unguarded_stack_bytes;
    _Atomic int pause_depth;
    _Atomic enum exit_phase exit_phase;
};

extern HIDDEN struct process_state process;
extern HIDDEN struct scan_facts scan_facts;

// A thread stays on the fast path while the epoch is the one it last saw, so raising it makes every
// thread look at the process again. The kernel zeroes this page in a forked child.
struct __attribute__((aligned(LARGEST_PAGE_BYTES))) fork_sensitive_page {
    _Atomic uint64_t epoch; // 0 before the start, and in a child that has not noticed the fork
    _Atomic bool child_is_starting;
};

extern HIDDEN struct fork_sensitive_page gate;

// In a dormant process, `attach` shares this page.
union __attribute__((aligned(LARGEST_PAGE_BYTES))) shared_control {
    struct control_page page;
};

extern HIDDEN union shared_control control;

ALWAYS_INLINE enum hook_mode hook_mode(void) {
    return __atomic_load_n(&control.page.mode, __ATOMIC_ACQUIRE);
}

static inline enum hook_mode recording_mode(void) {
    return process.settings.sample_interval_bytes ? HOOKS_SAMPLE : HOOKS_RECORD;
}

static inline void gate_announce_change(void) {
    uint64_t epoch = gate.epoch;
    while (epoch && !atomic_compare_exchange_weak(&gate.epoch, &epoch, epoch + 1)) {
    }
}

// The clock that the quickest paths are compiled for.
#ifdef __x86_64__
#define QUICK_CLOCK (&(const struct clock_source){.kind = TRACE_CLOCK_CYCLES})
#else
#define QUICK_CLOCK (&process.clock)
#endif

// May run ahead of earlier loads: right for durations, not for the order between threads.
ALWAYS_INLINE uint64_t read_unordered_ticks(const struct clock_source *clock) {
#ifdef __x86_64__
    if (likely(clock->kind == TRACE_CLOCK_CYCLES))
        return __builtin_ia32_rdtsc();
#endif
    return read_machine_ns(clock);
}

ALWAYS_INLINE uint64_t read_quick_ticks(void) {
    return read_unordered_ticks(&process.clock);
}

#endif
