// Turns a thread's timer signal into a record: whose time it was, how much, and at which stack.
// Takes no lock.
#ifndef COLLECTOR_CPU_SAMPLES_H
#define COLLECTOR_CPU_SAMPLES_H

#include "collector/recorder.h"

struct thread_samples {
    uint64_t counted_until_ns; // on the thread's CPU clock
    uint64_t tracer_ns;        // not yet written
    uint32_t written_count;
    // A sample from inside realloc or munmap waits here while the hook holds the recorder.
    uint64_t waiting_ns;
    struct module_table modules;
    struct call_addresses waiting_calls;
};

struct interruption {
    struct walk_registers registers;
    bool follows_system_call; // one that has not just unblocked the signal
};

void thread_samples_reset(struct thread_samples *samples);

// Call it aside.
void cpu_sample_take(const struct interruption *at);
// A hook is about to give its recorder back.
void cpu_samples_pass_checkpoint(struct recorder *recorder);
void cpu_samples_end_thread(void);
// Call it aside, before the last flush.
void cpu_samples_end_process(void);

#endif
