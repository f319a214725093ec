// The C library's allocation functions, and those that other allocators add in its style.
#include "preload/allocators/allocator.h"

#include <malloc.h>
#include <stdlib.h>

EXPORT void *malloc(size_t size) {
    return HOOKED_MALLOC(size);
}

EXPORT void free(void *block) {
    HOOKED_FREE(block);
}

// If the product overflows, the real call fails and nothing is recorded.
static NOINLINE void *traced_calloc(size_t count, size_t size) {
    return TRACE_ALLOCATION(count * size, real.calloc(count, size));
}

EXPORT void *calloc(size_t count, size_t size) {
    return hook_mode() == HOOKS_DORMANT ? real.calloc(count, size) : traced_calloc(count, size);
}

static NOINLINE void *unusual_first_realloc(size_t size, uintptr_t caller) {
    enum hook_duty duty = allocation_begin(size, caller);
    void *block = real.realloc(NULL, size);
    if (unlikely(!block) && gives_way(duty, size))
        block = real.realloc(NULL, size);
    return allocation_end(duty, block, size, HOOK_FRAME);
}

static NOINLINE void *traced_first_realloc(size_t size, uintptr_t caller) {
    if (is_unusual_call())
        return unusual_first_realloc(size, caller);
    return TRACE_USUAL_ALLOCATION(size, real.realloc(NULL, size));
}

static NOINLINE void *traced_realloc(void *block, size_t size, uintptr_t caller) {
    if (unlikely(is_bootstrap_block(block))) {
        void *fresh = realloc(NULL, size);
        if (fresh)
            bootstrap_copy(fresh, block, size);
        return fresh;
    }
    struct reallocation reallocation;
    reallocation_begin(&reallocation, block, size, caller, HOOK_FRAME);
    void *moved_to = real.realloc(block, size);
    reallocation_end(&reallocation, block, moved_to || size == 0, moved_to, size, HOOK_FRAME);
    if (unlikely(!moved_to) && gives_way(reallocation.duty, size))
        return real.guarded_realloc(block, size);
    return moved_to;
}

EXPORT void *realloc(void *block, size_t size) {
    // Some interpreters allocate everything this way.
    if (!block && sample_skips(size))
        return real.guarded_realloc(NULL, size);
    enum hook_mode mode = hook_mode();
    if (!block && likely(mode == HOOKS_RECORD))
        return traced_first_realloc(size, HOOK_CALLER);
    if (unlikely(mode == HOOKS_DORMANT) && !is_bootstrap_block(block))
        return real.realloc(block, size);
    return traced_realloc(block, size, HOOK_CALLER);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    int error = 0;
    TRACE_ALLOCATION(size, (error = real.posix_memalign(block, alignment, size)) ? NULL : *block);
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return TRACE_ALLOCATION(size, real.aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return TRACE_ALLOCATION(size, real.memalign(alignment, size));
}

EXPORT void *valloc(size_t size) {
    return TRACE_ALLOCATION(size, real.valloc(size));
}

EXPORT void *pvalloc(size_t size) {
    return TRACE_ALLOCATION(size, real.pvalloc(size));
}

// The C library's versions of these call malloc or realloc. An allocator's own versions may not.
static bool is_the_allocators(const void *function) {
    library_start();
    return is_allocator_code((uintptr_t)function);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    __auto_type next = NEXT(reallocarray);
    size_t total = 0;
    if (!is_the_allocators(next) || __builtin_mul_overflow(count, size, &total))
        return next(block, count, size);
    return TRACE_REALLOCATION(block, total, total == 0, next(block, count, size));
}

EXPORT char *strdup(const char *text) {
    __auto_type next = NEXT(strdup);
    return is_the_allocators(next) ? TRACE_COPY(next(text), strlen(block) + 1) : next(text);
}

EXPORT char *strndup(const char *text, size_t limit) {
    __auto_type next = NEXT(strndup);
    return is_the_allocators(next) ? TRACE_COPY(next(text, limit), strlen(block) + 1)
                                   : next(text, limit);
}

#define REALPATH_HOOK(hook, at, version)                                                           \
    EXPORT_VERSION(hook, realpath, at, version);                                                   \
    char *hook(const char *restrict path, char *restrict resolved) {                               \
        __auto_type next = NEXT_OF_VERSION(realpath, version);                                     \
        if (resolved || !is_the_allocators(next))                                                  \
            return next(path, resolved);                                                           \
        return TRACE_COPY(next(path, NULL), strlen(block) + 1);                                    \
    }

#ifdef __x86_64__
REALPATH_HOOK(versioned_old_realpath, "@", FIRST_GLIBC_VERSION)
REALPATH_HOOK(versioned_realpath, "@@", "GLIBC_2.3")
#else
REALPATH_HOOK(versioned_realpath, "@@", FIRST_GLIBC_VERSION)
#endif

// C23's. glibc has them from 2.43 on, as calls of free, which its hook sees.
#define SIZED_FREE_HOOK(name, parameters, arguments)                                               \
    EXPORT void name parameters;                                                                   \
    void name parameters {                                                                         \
        __auto_type next = NEXT(name);                                                             \
        if (is_the_allocators(next))                                                               \
            TRACE_FREE(block, HOOK_CALLER, next arguments);                                        \
        else                                                                                       \
            HOOKED_FREE(block);                                                                    \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
SIZED_FREE_HOOK(free_sized, (void *block, size_t size), (block, size))
SIZED_FREE_HOOK(free_aligned_sized, (void *block, size_t alignment, size_t size),
                (block, alignment, size))
// NOLINTEND(bugprone-macro-parentheses)

void cfree(void *block);
EXPORT_VERSION(versioned_cfree, cfree, "@", FIRST_GLIBC_VERSION);
void versioned_cfree(void *block) {
    TRACE_FREE(block, HOOK_CALLER, NEXT_OF_VERSION(cfree, FIRST_GLIBC_VERSION)(block));
}

// The names under which wrappers of malloc reach the real one.
ALLOCATING_HOOK(__libc_malloc, (size_t size), (size), size)
ALLOCATING_HOOK(__libc_calloc, (size_t count, size_t size), (count, size), (count * size))
ALLOCATING_HOOK(__libc_memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATING_HOOK(__libc_valloc, (size_t size), (size), size)
ALLOCATING_HOOK(__libc_pvalloc, (size_t size), (size), size)
MOVING_HOOK(__libc_realloc, (void *block, size_t size), (block, size), size, size == 0)
FREEING_HOOK(__libc_free, (void *block), (block))
FREEING_HOOK(__libc_cfree, (void *block), (block))
POSIX_MEMALIGN_HOOK(__posix_memalign)
