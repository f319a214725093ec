// A patched function returns to a thunk, which ends its span and goes on to the caller. Each call
// site has a thunk of its own, so the stack alone says where a call returns to: longjmp, fibers and
// copied stacks need no bookkeeping. Takes no lock.
//
//   thunk i:  call *-16(%rsp)             the function
//             push return_addresses[i]    <- the function returns here
//             jmp  patched_call_return
#ifndef COLLECTOR_STACK_RETURN_THUNKS_H
#define COLLECTOR_STACK_RETURN_THUNKS_H

#include "collector/system/compiler.h"

// Every traced process pays their address space, which counts against its limits.
#define THUNK_BITS 15
#define THUNK_BYTES 16

enum { THUNK_COUNT = 1 << THUNK_BITS, THUNK_RETURN_OFFSET = 4, MAX_THUNK_PROBES = 128 };

// Marks a call site whose return address must stay as it is.
#define THUNK_REFUSED (UINT64_C(1) << 63)

#ifdef __x86_64__

extern HIDDEN struct return_thunks {
    uint8_t code[THUNK_COUNT][THUNK_BYTES];
    _Atomic uintptr_t return_addresses[THUNK_COUNT]; // a hash table, from which nothing is removed
} return_thunks;

// Writes the thunks' code. Returns 0, or the negative errno of making it executable.
long return_thunks_start(void (*on_return)(void));

ALWAYS_INLINE bool is_in_thunk(uintptr_t address) {
    return address - (uintptr_t)return_thunks.code < sizeof return_thunks.code;
}

// The return address that would be there without a thunk.
ALWAYS_INLINE uintptr_t behind_thunk(uintptr_t return_address) {
    uintptr_t offset = return_address - (uintptr_t)return_thunks.code;
    if (likely(!is_in_thunk(return_address)) || offset % THUNK_BYTES != THUNK_RETURN_OFFSET)
        return return_address;
    return return_thunks.return_addresses[offset / THUNK_BYTES];
}

// The call site's entry, or the empty one where it belongs. NULL if the table is full.
ALWAYS_INLINE _Atomic uintptr_t *thunk_entry(uintptr_t return_address) {
    uint32_t first = hash_to_bits(return_address, THUNK_BITS);
    for (uint32_t i = first; i < first + MAX_THUNK_PROBES; i++) {
        _Atomic uintptr_t *entry = &return_thunks.return_addresses[i % THUNK_COUNT];
        uintptr_t known = atomic_load_explicit(entry, memory_order_relaxed) & ~THUNK_REFUSED;
        if (likely(known == return_address) || !known)
            return entry;
    }
    return NULL;
}

ALWAYS_INLINE uintptr_t thunk_of(const _Atomic uintptr_t *entry) {
    return (uintptr_t)return_thunks.code[entry - return_thunks.return_addresses];
}

#else

ALWAYS_INLINE bool is_in_thunk(uintptr_t address) {
    (void)address;
    return false;
}

ALWAYS_INLINE uintptr_t behind_thunk(uintptr_t return_address) {
    return return_address;
}

#endif

#endif
