// Gives each thread what it needs to be sampled: a timer on its own CPU clock, and an alternate
// stack, so that a sample takes nothing of the host's. Makes system calls; takes no lock.
#ifndef COLLECTOR_CPU_THREADS_H
#define COLLECTOR_CPU_THREADS_H

#include "collector/cpu_samples.h"

#include <signal.h>

// Once the process records, with signals as the host has them.
void cpu_threads_start(void);
void cpu_threads_after_fork(void);
// In any forked child, also one that is not sampled: the timers' numbers mean nothing there.
void cpu_threads_lose_timers(void);
// A thread that was there before an attachment must start its own timer. A signal with this value
// tells it to, once it has run for a moment. The second call takes the handler's context.
enum { SUMMONS = 1 };
void cpu_threads_summon_others(void);
void cpu_thread_answer_summons(void *context);
// At the end of an attachment. Each thread stops its own timer at its next sample.
void cpu_threads_stop(void);
// Takes the signal stacks out of the host's mlockall.
void cpu_threads_unlock(void);

// For the calling thread. It does nothing the second time.
void cpu_thread_start(void);
void cpu_thread_stop(void);
// NULL if the thread is not sampled.
struct thread_samples *cpu_thread_samples(void);
// Of size 0 then.
struct address_range cpu_thread_signal_stack(void);

// The clock that the thread's timer follows; 0 if it cannot be read.
uint64_t cpu_thread_time_ns(void);
// Whether that clock leaves out the time in the kernel.
bool cpu_clock_is_user_only(void);

// The host's sigaltstack, to which a stack of ours is none.
int cpu_thread_set_host_stack(const stack_t *stack, stack_t *old_stack,
                              int (*real_call)(const stack_t *stack, stack_t *old_stack));

#endif
