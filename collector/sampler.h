// Poisson sampling by bytes: each thread counts down to its next sampled byte, and the process
// keeps the set of sampled blocks so that other frees write nothing. Takes no lock.
#ifndef COLLECTOR_SAMPLER_H
#define COLLECTOR_SAMPLER_H

#include "collector/state/process_state.h"

enum { SAMPLE_FILTER_BITS = 16 };

// An earlier attachment may have left it above 0.
extern HIDDEN __thread uint64_t bytes_until_sample;
// The thread's last heap event, if that was a sampled allocation. It tells temporary blocks.
extern HIDDEN __thread const void *just_sampled;
// How many sampled blocks have each hash.
extern HIDDEN _Atomic uint8_t sample_filter[1 << SAMPLE_FILTER_BITS];

ALWAYS_INLINE bool sampler_is_on(void) {
    return process.settings.sample_interval_bytes;
}

// True for most allocations of a sampled process. Otherwise ask sampler_takes.
ALWAYS_INLINE bool sampler_skips(size_t size) {
    size += size == 0;
    if (bytes_until_sample <= size || !sampler_is_on())
        return false;
    bytes_until_sample -= size;
    just_sampled = NULL;
    return true;
}

bool sampler_takes(size_t size);
void sampler_remember(const void *block);
// Whether the block was sampled. Call it before the block is freed.
bool sampler_forget(const void *block);
// Before another recording of the process.
void sampler_forget_all(void);
// `fork_number` tells this child from its parent's others, the same way in every run.
void sampler_after_fork(uint64_t fork_number);

// Neighbouring blocks share a cache line of the filter, which leaves the cache to the program.
ALWAYS_INLINE _Atomic uint8_t *sample_filter_of(const void *block) {
    uintptr_t unit = (uintptr_t)block >> 4;
    return &sample_filter[(unit + (unit >> SAMPLE_FILTER_BITS)) % (1 << SAMPLE_FILTER_BITS)];
}

ALWAYS_INLINE bool sampler_may_know(const void *block) {
    return atomic_load_explicit(sample_filter_of(block), memory_order_relaxed);
}

#endif
