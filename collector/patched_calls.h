// Spans for the calls of patched functions. preload/patching/ does the patching. Takes no lock, and
// keeps errno and every vector register. Only on x86-64.
#ifndef COLLECTOR_PATCHED_CALLS_H
#define COLLECTOR_PATCHED_CALLS_H

#include "collector/format/patching.h"
#include "collector/system/range_list.h"

struct patched_function {
    const void *original; // its first instructions, which go on in the function
    const char *name;
    uint32_t number; // unique in the process, from 0
    struct patch_use use;
    bool is_plain; // a span without a label, on the cycle counter and without metrics
};

// What a patched function's entry has put on the stack.
struct patched_call {
    uintptr_t arguments[6];
    uintptr_t result; // rax
    uintptr_t r10, r11;
    uintptr_t rbp;
    union {
        const struct patched_function *function;
        const void *original; // where the entry goes on
    };
    uintptr_t return_address;
};

// Where the trampolines are, which belong to no module.
extern HIDDEN struct range_list trampoline_areas;

// Returns the thunk that is to call the function, or 0 if its return address stays.
HIDDEN uintptr_t patched_call_begin(struct patched_call *call);
// `return_slot` is where the return address was.
HIDDEN void patched_call_end(const uintptr_t *return_slot);

// Appends an ENTRY_PATCHING. Call it aside.
void report_patching(enum patch_report kind, uint64_t count, const char *subject,
                     const char *detail);

#endif
