// Hints to the compiler, and the hash that every table of the recorder uses.
#ifndef COLLECTOR_SYSTEM_COMPILER_H
#define COLLECTOR_SYSTEM_COMPILER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
// On the declaration of a variable, so that it is reached without the global offset table.
#define HIDDEN __attribute__((visibility("hidden")))

// On a large variable. These are linked last, so the small ones share a page and starting is
// quicker.
#define LARGE __attribute__((section(".bss.large")))

// A macro's value as a string, for assembly.
#define QUOTE(macro) QUOTE_(macro)
#define QUOTE_(text) #text

#ifdef __aarch64__
#define LARGEST_PAGE_BYTES 65536
#else
#define LARGEST_PAGE_BYTES 4096
#endif

// Orders this thread's memory accesses as its own signal handlers see them.
#define signal_fence() atomic_signal_fence(memory_order_seq_cst)

ALWAYS_INLINE uint32_t hash_to_bits(uint64_t value, unsigned bits) {
    return (uint32_t)(value * 0x9e3779b97f4a7c15U >> (64 - bits));
}

// Every bit of the result depends on every bit of both values.
ALWAYS_INLINE uint64_t hash_pair(uint64_t first, uint64_t second) {
    __uint128_t product = (__uint128_t)(first ^ 0x9e3779b97f4a7c15U) * 0xd6e8feb86659fd93U;
    product =
        (__uint128_t)((uint64_t)product ^ (uint64_t)(product >> 64) ^ second) * 0xca5a826395121157U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

struct address_range {
    uintptr_t start;
    uintptr_t size;
};

ALWAYS_INLINE bool range_holds(const struct address_range *range, uintptr_t address) {
    return address - range->start < range->size;
}

static inline bool range_contains(struct address_range outer, struct address_range inner) {
    return range_holds(&outer, inner.start) && inner.size <= outer.start + outer.size - inner.start;
}

#endif
