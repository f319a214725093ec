// The allocator that the program would use without us, and the steps that every allocation hook
// shares.
#ifndef PRELOAD_ALLOCATORS_ALLOCATOR_H
#define PRELOAD_ALLOCATORS_ALLOCATOR_H

#include "collector/giving_way.h"
#include "collector/heap_events.h"
#include "collector/heap_writing.h"
#include "collector/sampler.h"
#include "preload/linking/dormancy.h"
#include "preload/linking/library_start.h"
#include "preload/linking/next.h"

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
    // For calls around which nothing else marks the thread as in_allocator.
    void *(*guarded_malloc)(size_t size);
    void *(*guarded_realloc)(void *block, size_t size);
    void (*guarded_free)(void *block);
    bool records_every_block; // the library has started, and does not sample
};

extern HIDDEN struct allocator real;
// Set during a real call. An exception that leaves the call allocates, which clears it.
extern HIDDEN __thread bool in_allocator;
// The executable's addresses, if an allocator inside it is patched.
extern HIDDEN struct address_range inner_allocator_code;
// The library that serves malloc, if that is patched because we were loaded late.
extern HIDDEN struct address_range patched_library_code;

// Looks the allocator up, and returns its module's name. `real` is unchanged until
// allocator_publish.
const char *allocator_find(void);
void allocator_publish(void);
// Returns false if the program replaces one of C++'s operators.
bool cxx_hooks_start(bool malloc_is_hooked);
// Whether the address is in a module that supplies malloc or an allocator's own functions. The C
// library does not count: it never calls its own hooks from inside them.
bool is_allocator_code(uintptr_t address);

// Whether memory that this code asks the kernel for is to be made into blocks. Also before the
// start.
bool is_allocators_request(uintptr_t caller);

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
           (is_allocator_code(caller) || range_holds(&process.own_code, caller) ||
            range_holds(&inner_allocator_code, caller) ||
            range_holds(&patched_library_code, caller));
}

enum hook_duty { DUTY_NESTED, DUTY_UNSAMPLED, DUTY_RECORD };

// Before the real call of an allocation.
ALWAYS_INLINE enum hook_duty allocation_begin(size_t size, uintptr_t caller) {
    library_start(); // only then is it known whether the process samples
    // Also for a nested call, which may have left the count at 0.
    bool is_skipped =
        unlikely(sampler_is_on()) && (sampler_counts_down(size) || !sampler_takes(size));
    if (is_nested_call(caller))
        return DUTY_NESTED;
    in_allocator = true;
    return is_skipped ? DUTY_UNSAMPLED : DUTY_RECORD;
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

// After a real call that failed: whether to make it again.
ALWAYS_INLINE bool gives_way(enum hook_duty duty, size_t size) {
    return duty != DUTY_NESTED && give_way_for(size);
}

// The body of a hook whose real `call` returns a block of `size` bytes, or NULL.
#define TRACE_ALLOCATION(size, call)                                                               \
    (is_dormant() ? (void *)(call) : TRACE_WAKEFUL_ALLOCATION(size, call))
#define TRACE_WAKEFUL_ALLOCATION(size, call)                                                       \
    __extension__({                                                                                \
        enum hook_duty duty_ = allocation_begin(size, HOOK_CALLER);                                \
        void *block_ = NULL;                                                                       \
        while (unlikely(!(block_ = (call))) && gives_way(duty_, size)) {                           \
        }                                                                                          \
        allocation_end(duty_, block_, size, HOOK_FRAME);                                           \
    })

ALWAYS_INLINE bool is_unusual_call(void) {
    return unlikely(!real.records_every_block || in_allocator);
}

// TRACE_ALLOCATION in one frame, for a call that is not unusual.
#define TRACE_USUAL_ALLOCATION(size, call)                                                         \
    __extension__({                                                                                \
        in_allocator = true;                                                                       \
        void *block_ = NULL;                                                                       \
        while (unlikely(!(block_ = (call))) && give_way_for(size)) {                               \
        }                                                                                          \
        in_allocator = false;                                                                      \
        if (likely(block_) && unlikely(!write_allocation_quickly(block_, size, HOOK_FRAME)))       \
            record_allocation(block_, size, HOOK_FRAME);                                           \
        block_;                                                                                    \
    })

// Before the real call of a free. False if that is all there is to do.
ALWAYS_INLINE bool free_begin(const void *block, uintptr_t caller, const uintptr_t *hook_frame) {
    if (is_nested_call(caller) || is_dormant())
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

void reallocation_begin(struct reallocation *reallocation, const void *block, size_t size,
                        uintptr_t caller, const uintptr_t *hook_frame);
// `freed` says whether the old block is gone; `moved_to` is the new one, or NULL.
void reallocation_end(const struct reallocation *reallocation, const void *block, bool freed,
                      const void *moved_to, size_t size, const uintptr_t *hook_frame);

// The body of a hook whose real `call` moves `block`, and returns the new place or NULL. After a
// failure the old block is gone if `freed_anyway`.
#define TRACE_REALLOCATION(block, size, freed_anyway, call)                                        \
    __extension__({                                                                                \
        struct reallocation change_;                                                               \
        reallocation_begin(&change_, block, size, HOOK_CALLER, HOOK_FRAME);                        \
        void *moved_to_ = (call);                                                                  \
        reallocation_end(&change_, block, moved_to_ || (freed_anyway), moved_to_, size,            \
                         HOOK_FRAME);                                                              \
        moved_to_;                                                                                 \
    })

// A hook for a function that only some allocators have, from its type and the size that it asks
// for. `block` names the parameter that is moved or freed.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define ALLOCATING_HOOK(name, parameters, arguments, size)                                         \
    EXPORT void *name parameters;                                                                  \
    void *name parameters {                                                                        \
        library_start();                                                                           \
        return TRACE_ALLOCATION(size, NEXT(name) arguments);                                       \
    }

#define MOVING_HOOK(name, parameters, arguments, size, freed_anyway)                               \
    EXPORT void *name parameters;                                                                  \
    void *name parameters {                                                                        \
        library_start();                                                                           \
        return TRACE_REALLOCATION(block, size, freed_anyway, NEXT(name) arguments);                \
    }

#define FREEING_HOOK(name, parameters, arguments)                                                  \
    EXPORT void name parameters;                                                                   \
    void name parameters {                                                                         \
        TRACE_FREE(block, HOOK_CALLER, NEXT(name) arguments);                                      \
    }

#define POSIX_MEMALIGN_HOOK(name)                                                                  \
    EXPORT int name(void **block, size_t alignment, size_t size);                                  \
    int name(void **block, size_t alignment, size_t size) {                                        \
        int error = 0;                                                                             \
        library_start();                                                                           \
        TRACE_ALLOCATION(size, (error = NEXT(name)(block, alignment, size)) ? NULL : *block);      \
        return error;                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

// Like TRACE_ALLOCATION, for a call whose size is known only from the `block` that it returns.
#define TRACE_COPY(call, size)                                                                     \
    __extension__({                                                                                \
        library_start();                                                                           \
        bool is_nested_ = is_nested_call(HOOK_CALLER);                                             \
        in_allocator = true;                                                                       \
        __auto_type block = (call);                                                                \
        in_allocator = is_nested_;                                                                 \
        size_t size_ = block ? (size) : 0;                                                         \
        if (size_ && !is_dormant())                                                                \
            allocation_end(allocation_begin(size_, HOOK_CALLER), block, size_, HOOK_FRAME);        \
        block;                                                                                     \
    })

// malloc and free themselves, for the hooks that amount to them.
void *traced_malloc(size_t size, uintptr_t caller);
void traced_free(void *block, uintptr_t caller);
// The same in any mode but HOOKS_RECORD.
void *malloc_in_other_mode(size_t size, uintptr_t caller);
void free_in_other_mode(void *block, uintptr_t caller);

// The load is plain, so that it is part of the comparison. Only the slower paths read settings.
ALWAYS_INLINE bool hooks_sample(void) {
    return control.page.mode == HOOKS_SAMPLE;
}

ALWAYS_INLINE bool sample_skips(size_t size) {
    return likely(hooks_sample()) && sampler_counts_down(size);
}

// These two are macros, so that the paths that need no caller do not load it.
#define HOOKED_MALLOC(size)                                                                        \
    (sample_skips(size)                    ? real.guarded_malloc(size)                             \
     : likely(hook_mode() == HOOKS_RECORD) ? traced_malloc(size, HOOK_CALLER)                      \
                                           : malloc_in_other_mode(size, HOOK_CALLER))

#define HOOKED_FREE(block)                                                                         \
    (likely(hooks_sample() && !free_filter_may_have(block))                                        \
         ? (just_sampled = NULL, real.free(block))                                                 \
     : likely(hook_mode() == HOOKS_RECORD) ? traced_free(block, HOOK_CALLER)                       \
                                           : free_in_other_mode(block, HOOK_CALLER))

#endif
