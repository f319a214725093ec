// Spans for functions that were built with -finstrument-functions, or patched. longjmp, and
// exceptions, leave functions without a word, so each thread keeps a list of those it is in and
// checks it against the real stack. Keeps errno; takes no lock.
#ifndef COLLECTOR_FUNCTION_SPANS_H
#define COLLECTOR_FUNCTION_SPANS_H

#include "collector/stack/return_thunks.h"
#include "collector/system/pages.h"

struct recorder;

struct open_function {
    const uintptr_t *return_slot; // where `call_site` is on the stack; NULL if that is not known
    uintptr_t call_site;
    bool is_patched;
    bool is_on_own_stack; // of a patched one
    // Of an instrumented one.
    uintptr_t function;
    uintptr_t enter_site;        // tells the function from others inlined into the same frame
    const uintptr_t *hook_frame; // when it was entered
};

struct open_functions {
    size_t count;
    struct growing_pages entries;
};

// `call_site` is the function's return address.
void record_function_enter(uintptr_t function, uintptr_t call_site, const uintptr_t *hook_frame);
void record_function_exit(uintptr_t function, const uintptr_t *hook_frame);

// Ends the spans of functions that are no longer on the stack. Call it if `count` is not 0.
void end_vanished_functions(struct recorder *recorder, const uintptr_t *hook_frame);
// The same for patched functions alone, when the innermost return address is at `place`.
void end_left_functions(struct recorder *recorder, const uintptr_t *place);
// The thread is ending, inside patched functions that will not return.
void end_patched_functions(struct recorder *recorder);
void end_functions_down_to(struct recorder *recorder, size_t count);

// Makes room for one more. False if there is no memory.
bool reserve_open_function(struct open_functions *open);

ALWAYS_INLINE struct open_function *open_function_at(const struct open_functions *open,
                                                     size_t index) {
    return (struct open_function *)open->entries.start + index;
}

ALWAYS_INLINE void open_patched_function(struct open_functions *open, const uintptr_t *return_slot,
                                         uintptr_t call_site, bool is_on_own_stack) {
    struct open_function *entry = open_function_at(open, open->count++);
    entry->return_slot = return_slot;
    entry->call_site = call_site;
    entry->is_patched = true;
    entry->is_on_own_stack = is_on_own_stack;
}

// Whether a thread that is at `place` is outside this patched function. A fiber or a signal handler
// runs inside what is open on the thread's own stack, and only that stack is safe to read.
ALWAYS_INLINE bool has_left(const struct open_function *entry, const uintptr_t *place,
                            bool is_on_own_stack) {
    if (entry->is_on_own_stack != is_on_own_stack)
        return is_on_own_stack;
    // A signal may come just before the thunk's call, or just after it.
    return entry->return_slot <= place ||
           (is_on_own_stack && *entry->return_slot != entry->call_site &&
            *entry->return_slot != behind_thunk(entry->call_site));
}

#endif
