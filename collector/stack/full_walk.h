// Walks any stack, slowly: with all registers, DWARF expressions and signal frames, and no cache.
// Does not allocate or lock. Call it aside.
#ifndef COLLECTOR_STACK_FULL_WALK_H
#define COLLECTOR_STACK_FULL_WALK_H

#include "collector/stack/cfi.h"
#include "collector/stack/modules.h"
#include "collector/stack/stack_window.h"

// Room for frames of the recorder's own, which come first and are dropped.
enum { WALK_CAPACITY = MAX_STACK_DEPTH + 16 };

// Addresses inside the call instructions, innermost first.
struct call_addresses {
    size_t count;
    bool cut;
    uintptr_t addresses[WALK_CAPACITY];
};

void full_walk(const uintptr_t *hook_frame, struct stack_window window,
               struct module_table *modules, struct call_addresses *calls);

struct walk_registers {
    uintptr_t values[CFI_REGISTER_COUNT];
    uint64_t known;
};

static inline uint64_t register_bit(unsigned number) {
    return UINT64_C(1) << number;
}

// If `interrupted`, the registers are those of a signal's context: the first address is then an
// instruction that has yet to run, and may lie in a prologue.
void full_walk_from(struct walk_registers registers, bool interrupted, struct stack_window window,
                    struct module_table *modules, struct call_addresses *calls);

// One frame outward. Only for our own frames and the C library's, whose unwind data is trusted.
bool full_walk_step(struct walk_registers *registers);

#endif
