// The allocator that the program would use without us, and the steps that every allocation hook
// shares. Looking it up calls dlsym, once, before anything is recorded.
#ifndef PRELOAD_ALLOCATOR_H
#define PRELOAD_ALLOCATOR_H

#include "collector/heap_events.h"
#include "collector/sampler.h"

#define EXPORT __attribute__((visibility("default")))

// Until the library has started, these are functions that start it.
struct allocator {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void (*free)(void *block);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
};

extern HIDDEN struct allocator real;
// The module that supplies malloc, unless it is the C library, which never calls its own hooks.
extern HIDDEN struct address_range allocator_code;
// Set during a real call. An exception that leaves the call allocates, which clears it.
extern HIDDEN __thread bool in_allocator;

// The next definition after ours, or NULL. Only for the start: it takes the loader's lock.
void *next_symbol(const char *name);
// Looks the allocator up, and returns its module's name. `real` is unchanged until
// allocator_publish.
const char *allocator_find(void);
void allocator_publish(void);
// Whether the program's calls of this function reach our hook.
bool hook_is_in_effect(const char *name);

// What the tracer allocates while it starts, which is never freed.
enum { BOOTSTRAP_BYTES = 128 << 10 };
extern HIDDEN char bootstrap_memory[BOOTSTRAP_BYTES];
// Moves a bootstrap block's contents, as realloc would.
void bootstrap_copy(void *to, const void *block, size_t size);

ALWAYS_INLINE bool is_bootstrap_block(const void *block) {
    return (uintptr_t)block - (uintptr_t)bootstrap_memory < BOOTSTRAP_BYTES;
}

// An allocator that builds one function on another, so the outer hook has the call already.
ALWAYS_INLINE bool is_nested_call(uintptr_t caller) {
    return unlikely(in_allocator) &&
           (range_holds(&allocator_code, caller) || range_holds(&process.own_code, caller));
}

enum hook_duty { DUTY_NESTED, DUTY_UNSAMPLED, DUTY_RECORD };

// Before the real call of an allocation that sampler_skips has not skipped.
ALWAYS_INLINE enum hook_duty allocation_begin_unskipped(size_t size, uintptr_t caller) {
    bool taken = likely(!sampler_is_on()) || sampler_takes(size);
    if (is_nested_call(caller))
        return DUTY_NESTED;
    in_allocator = true;
    return taken ? DUTY_RECORD : DUTY_UNSAMPLED;
}

ALWAYS_INLINE enum hook_duty allocation_begin(size_t size, uintptr_t caller) {
    if (!sampler_skips(size))
        return allocation_begin_unskipped(size, caller);
    if (is_nested_call(caller))
        return DUTY_NESTED;
    in_allocator = true;
    return DUTY_UNSAMPLED;
}

ALWAYS_INLINE void *allocation_end(enum hook_duty duty, void *block, size_t size,
                                   const uintptr_t *hook_frame) {
    if (unlikely(duty == DUTY_NESTED))
        return block;
    in_allocator = false;
    if (likely(duty == DUTY_RECORD && block && !is_bootstrap_block(block))) {
        if (unlikely(sampler_is_on()))
            sampler_remember(block);
        record_allocation(block, size, hook_frame);
    }
    return block;
}

// The body of a hook whose real `call` returns a block of `size` bytes, or NULL.
#define TRACE_ALLOCATION(size, call)                                                               \
    __extension__({                                                                                \
        enum hook_duty duty_ = allocation_begin(size, HOOK_CALLER);                                \
        void *block_ = (call);                                                                     \
        allocation_end(duty_, block_, size, HOOK_FRAME);                                           \
    })

// Before the real call of a free. False if the call is nested in another hook.
ALWAYS_INLINE bool free_begin(const void *block, uintptr_t caller, const uintptr_t *hook_frame) {
    if (is_nested_call(caller))
        return false;
    if (block && (likely(!sampler_is_on()) || sampler_forget(block)))
        record_free(block, caller, hook_frame);
    in_allocator = true;
    return true;
}

#define TRACE_FREE(block, caller, call)                                                            \
    do {                                                                                           \
        bool outermost_ = free_begin(block, caller, HOOK_FRAME);                                   \
        call;                                                                                      \
        if (outermost_)                                                                            \
            in_allocator = false;                                                                  \
    } while (0)

struct reallocation {
    enum hook_duty duty;
    bool old_is_known;
    struct release release;
};

struct reallocation reallocation_begin(const void *block, size_t size, uintptr_t caller,
                                       const uintptr_t *hook_frame);
// `freed` says whether the old block is gone; `moved_to` is the new one, or NULL.
void reallocation_end(const struct reallocation *reallocation, const void *block, bool freed,
                      const void *moved_to, size_t size, const uintptr_t *hook_frame);

// malloc and free themselves, for the hooks that amount to them.
void *traced_malloc(size_t size, uintptr_t caller);
void traced_free(void *block, uintptr_t caller);

ALWAYS_INLINE void *hooked_malloc(size_t size, uintptr_t caller) {
    return sampler_skips(size) ? real.malloc(size) : traced_malloc(size, caller);
}

ALWAYS_INLINE void hooked_free(void *block, uintptr_t caller) {
    if (!block)
        return;
    if (sampler_is_on() && likely(!sampler_may_know(block) && !is_bootstrap_block(block) &&
                                  !range_holds(&process.loader_code, caller))) {
        just_sampled = NULL;
        real.free(block);
    } else {
        traced_free(block, caller);
    }
}

#endif
