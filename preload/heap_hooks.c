// The C library's allocation functions.
#include "preload/allocator.h"
#include "preload/start.h"

#include <malloc.h>
#include <stdlib.h>

static struct {
    char *(*strdup)(const char *text);
    char *(*strndup)(const char *text, size_t limit);
    char *(*realpath)(const char *path, char *resolved);
} next;

// Set if the program has a realloc of its own, which the C library's reallocarray would call.
static void *(*program_realloc)(void *block, size_t size);

EXPORT void *malloc(size_t size) {
    return hooked_malloc(size, HOOK_CALLER);
}

EXPORT void free(void *block) {
    hooked_free(block, HOOK_CALLER);
}

// If the product overflows, the real call fails and nothing is recorded.
EXPORT void *calloc(size_t count, size_t size) {
    return TRACE_ALLOCATION(count * size, real.calloc(count, size));
}

static NOINLINE void *traced_realloc(void *block, size_t size, uintptr_t caller) {
    if (!block || is_bootstrap_block(block)) {
        enum hook_duty duty = allocation_begin(size, caller);
        void *fresh = real.realloc(NULL, size);
        if (block && fresh)
            bootstrap_copy(fresh, block, size);
        return allocation_end(duty, fresh, size, HOOK_FRAME);
    }
    struct reallocation reallocation = reallocation_begin(block, size, caller, HOOK_FRAME);
    void *moved_to = real.realloc(block, size);
    reallocation_end(&reallocation, block, moved_to || size == 0, moved_to, size, HOOK_FRAME);
    return moved_to;
}

EXPORT void *realloc(void *block, size_t size) {
    // Some interpreters allocate everything this way.
    return block ? traced_realloc(block, size, HOOK_CALLER) : hooked_malloc(size, HOOK_CALLER);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    library_start();
    return program_realloc ? program_realloc(block, total)
                           : traced_realloc(block, total, HOOK_CALLER);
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

// The C library's versions of the next three call malloc. An allocator's own versions may not.
static bool is_the_allocators(const void *function) {
    return range_holds(&allocator_code, (uintptr_t)function);
}

EXPORT char *strdup(const char *text) {
    library_start();
    if (!is_the_allocators(next.strdup))
        return next.strdup(text);
    size_t size = strlen(text) + 1;
    return TRACE_ALLOCATION(size, next.strdup(text));
}

EXPORT char *strndup(const char *text, size_t limit) {
    library_start();
    if (!is_the_allocators(next.strndup))
        return next.strndup(text, limit);
    size_t size = strnlen(text, limit) + 1;
    return TRACE_ALLOCATION(size, next.strndup(text, limit));
}

EXPORT char *realpath(const char *restrict path, char *restrict resolved) {
    library_start();
    char *result = next.realpath(path, resolved);
    if (resolved || !result || !is_the_allocators(next.realpath))
        return result;
    size_t size = strlen(result) + 1;
    return TRACE_ALLOCATION(size, result);
}

void heap_hooks_start(void) {
    next.strdup = next_symbol("strdup");
    next.strndup = next_symbol("strndup");
    next.realpath = next_symbol("realpath");
    if (!hook_is_in_effect("realloc"))
        program_realloc = dlsym(RTLD_DEFAULT, "realloc");
}
