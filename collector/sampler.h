// Poisson sampling by bytes: each thread counts down to its next sampled byte, and the process
// keeps the set of sampled blocks so that other frees write nothing. Takes no lock.
#ifndef COLLECTOR_SAMPLER_H
#define COLLECTOR_SAMPLER_H

#include "collector/state/free_filter.h"
#include "collector/state/process_state.h"

// An earlier attachment may have left it above 0.
extern HIDDEN __thread uint64_t bytes_until_sample;
// The thread's last sampled block, unless it has freed something since. It tells temporary blocks.
extern HIDDEN __thread const void *just_sampled;

ALWAYS_INLINE bool sampler_is_on(void) {
    return process.settings.sample_interval_bytes;
}

// For a sampled process. A size of 0 counts as 1. After false, it is false again for any size.
ALWAYS_INLINE bool sampler_counts_down(size_t size) {
    bool runs_out = false;
#ifdef __x86_64__
    // The compiler would need five instructions.
    __asm__("cmp $1, %2\n\tsbb %2, %0" : "+m"(bytes_until_sample), "=@ccc"(runs_out) : "r"(size));
#else
    runs_out = __builtin_sub_overflow(bytes_until_sample, size ? size : 1, &bytes_until_sample);
#endif
    if (unlikely(runs_out))
        bytes_until_sample = 0;
    return !runs_out;
}

// For a sampled process.
bool sampler_takes(size_t size);
void sampler_remember(const void *block);
// Whether the block was sampled. Call it before the block is freed.
bool sampler_forget(const void *block);
// Before another recording of the process.
void sampler_forget_all(void);
// `fork_number` tells this child from its parent's others, the same way in every run.
void sampler_after_fork(uint64_t fork_number);

#endif
