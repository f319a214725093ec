// mimalloc's own interface, of versions 1 to 3. A `heap` is any of its kinds of heap.
#include "preload/allocators/allocator.h"

#include <wchar.h>

// Most functions come twice: for the default heap, and with a heap as the first argument.
#define LIST(...) __VA_ARGS__
#define ALLOCATING(stem, parameters, arguments, size)                                              \
    ALLOCATING_HOOK(mi_##stem, parameters, arguments, size)                                        \
    ALLOCATING_HOOK(mi_heap_##stem, (void *heap, LIST parameters), (heap, LIST arguments), size)
#define MOVING(stem, parameters, arguments, size, freed_anyway)                                    \
    MOVING_HOOK(mi_##stem, (void *block, LIST parameters), (block, LIST arguments), size,          \
                freed_anyway)                                                                      \
    MOVING_HOOK(mi_heap_##stem, (void *heap, void *block, LIST parameters),                        \
                (heap, block, LIST arguments), size, freed_anyway)

#define BY_SIZE(name) ALLOCATING_HOOK(name, (size_t size), (size), size)
#define BY_SIZE_IN_HEAP(name) ALLOCATING_HOOK(name, (void *heap, size_t size), (heap, size), size)
#define ALIGNED(name) ALLOCATING_HOOK(name, (size_t size, size_t align), (size, align), size)
#define ALIGNED_FIRST(name) ALLOCATING_HOOK(name, (size_t align, size_t size), (align, size), size)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define FOUR_FORMS(stem)                                                                           \
    ALLOCATING(stem, (size_t size), (size), size)                                                  \
    ALLOCATING(stem##_small, (size_t size), (size), size)                                          \
    ALLOCATING(stem##_aligned, (size_t size, size_t align), (size, align), size)                   \
    ALLOCATING(stem##_aligned_at, (size_t size, size_t align, size_t at), (size, align, at), size)

#define THREE_MOVING_FORMS(stem, parameters, arguments, size)                                      \
    MOVING(stem, parameters, arguments, size, false)                                               \
    MOVING(stem##_aligned, (LIST parameters, size_t align), (LIST arguments, align), size, false)  \
    MOVING(stem##_aligned_at, (LIST parameters, size_t align, size_t at),                          \
           (LIST arguments, align, at), size, false)
// NOLINTEND(bugprone-macro-parentheses)

FOUR_FORMS(malloc)
FOUR_FORMS(zalloc)
ALLOCATING(mallocn, (size_t count, size_t size), (count, size), (count * size))
ALLOCATING(calloc, (size_t count, size_t size), (count, size), (count * size))
ALLOCATING(calloc_aligned, (size_t count, size_t size, size_t align), (count, size, align),
           (count * size))
ALLOCATING(calloc_aligned_at, (size_t count, size_t size, size_t align, size_t at),
           (count, size, align, at), (count * size))

THREE_MOVING_FORMS(realloc, (size_t size), (size), size)
THREE_MOVING_FORMS(rezalloc, (size_t size), (size), size)
THREE_MOVING_FORMS(recalloc, (size_t count, size_t size), (count, size), (count * size))
MOVING(reallocn, (size_t count, size_t size), (count, size), (count * size), false)
MOVING(reallocf, (size_t size), (size), size, true)

// In the style of other C libraries.
BY_SIZE(mi_valloc)
BY_SIZE(mi_pvalloc)
ALIGNED_FIRST(mi_memalign)
ALIGNED_FIRST(mi_aligned_alloc)
ALIGNED_FIRST(_aligned_malloc)
POSIX_MEMALIGN_HOOK(mi_posix_memalign)
MOVING_HOOK(mi_expand, (void *block, size_t size), (block, size), size, false)
MOVING_HOOK(mi__expand, (void *block, size_t size), (block, size), size, false)
MOVING_HOOK(reallocf, (void *block, size_t size), (block, size), size, true)
MOVING_HOOK(mi_reallocarray, (void *block, size_t count, size_t size), (block, count, size),
            (count * size), false)
MOVING_HOOK(mi_aligned_recalloc, (void *block, size_t count, size_t size, size_t align),
            (block, count, size, align), (count * size), false)
MOVING_HOOK(mi_aligned_offset_recalloc,
            (void *block, size_t count, size_t size, size_t align, size_t at),
            (block, count, size, align, at), (count * size), false)

// For C++.
BY_SIZE(mi_new)
BY_SIZE(mi_new_nothrow)
BY_SIZE_IN_HEAP(mi_heap_alloc_new)
ALIGNED(mi_new_aligned)
ALIGNED(mi_new_aligned_nothrow)
ALLOCATING_HOOK(mi_new_n, (size_t count, size_t size), (count, size), (count * size))
ALLOCATING_HOOK(mi_heap_alloc_new_n, (void *heap, size_t count, size_t size), (heap, count, size),
                (count * size))
MOVING_HOOK(mi_new_realloc, (void *block, size_t size), (block, size), size, false)
MOVING_HOOK(mi_new_reallocn, (void *block, size_t count, size_t size), (block, count, size),
            (count * size), false)

// Version 3's thread-local heaps, and its calls that also tell the usable size.
BY_SIZE_IN_HEAP(mi_theap_malloc)
BY_SIZE_IN_HEAP(mi_theap_zalloc)
BY_SIZE_IN_HEAP(mi_theap_malloc_small)
BY_SIZE_IN_HEAP(mi_theap_zalloc_small)
ALLOCATING_HOOK(mi_theap_calloc, (void *heap, size_t count, size_t size), (heap, count, size),
                (count * size))
ALLOCATING_HOOK(mi_theap_malloc_aligned, (void *heap, size_t size, size_t align),
                (heap, size, align), size)
MOVING_HOOK(mi_theap_realloc, (void *heap, void *block, size_t size), (heap, block, size), size,
            false)
ALLOCATING_HOOK(mi_umalloc, (size_t size, size_t *usable), (size, usable), size)
ALLOCATING_HOOK(mi_umalloc_small, (size_t size, size_t *usable), (size, usable), size)
ALLOCATING_HOOK(mi_uzalloc_small, (size_t size, size_t *usable), (size, usable), size)
ALLOCATING_HOOK(mi_ucalloc, (size_t count, size_t size, size_t *usable), (count, size, usable),
                (count * size))
ALLOCATING_HOOK(mi_umalloc_aligned, (size_t size, size_t align, size_t *usable),
                (size, align, usable), size)
ALLOCATING_HOOK(mi_uzalloc_aligned, (size_t size, size_t align, size_t *usable),
                (size, align, usable), size)
MOVING_HOOK(mi_urealloc, (void *block, size_t size, size_t *before, size_t *after),
            (block, size, before, after), size, false)
FREEING_HOOK(mi_ufree, (void *block, size_t *usable), (block, usable))

FREEING_HOOK(mi_free, (void *block), (block))
FREEING_HOOK(mi_free_small, (void *block), (block))
FREEING_HOOK(vfree, (void *block), (block))
FREEING_HOOK(mi_free_size, (void *block, size_t size), (block, size))
FREEING_HOOK(mi_free_aligned, (void *block, size_t align), (block, align))
FREEING_HOOK(mi_free_size_aligned, (void *block, size_t size, size_t align), (block, size, align))

bool mi_is_in_heap_region(const void *block);
EXPORT void mi_cfree(void *block);

// It ignores what is not its own.
void mi_cfree(void *block) {
    if (NEXT(mi_is_in_heap_region)(block))
        TRACE_FREE(block, HOOK_CALLER, NEXT(mi_cfree)(block));
    else
        NEXT(mi_cfree)(block);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists
#define COPYING_HOOK(type, name, parameters, arguments, size)                                      \
    EXPORT type *name parameters;                                                                  \
    type *name parameters {                                                                        \
        return TRACE_COPY(NEXT(name) arguments, size);                                             \
    }
#define COPYING(stem, parameters, arguments, size)                                                 \
    COPYING_HOOK(char, mi_##stem, parameters, arguments, size)                                     \
    COPYING_HOOK(char, mi_heap_##stem, (void *heap, LIST parameters), (heap, LIST arguments), size)

#define REALLOCARR_HOOK(name)                                                                      \
    EXPORT int name(void **place, size_t count, size_t size);                                      \
    int name(void **place, size_t count, size_t size) {                                            \
        int error = 0;                                                                             \
        void *block = place ? *place : NULL;                                                       \
        library_start();                                                                           \
        TRACE_REALLOCATION(block, (count * size), !error,                                          \
                           (error = NEXT(name)(place, count, size)) || !place ? NULL : *place);    \
        return error;                                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

COPYING(strdup, (const char *text), (text), strlen(block) + 1)
COPYING(strndup, (const char *text, size_t limit), (text, limit), strlen(block) + 1)
COPYING(realpath, (const char *path, char *room), (path, room), room ? 0 : strlen(block) + 1)
COPYING_HOOK(char, mi_mbsdup, (const char *text), (text), strlen(block) + 1)
REALLOCARR_HOOK(mi_reallocarr)
REALLOCARR_HOOK(reallocarr)

// Its characters have 16 bits before version 3, and then it stops at the first 16 that are zero.
static size_t wide_text_bytes(const void *text) {
    extern int mi_version(void);
    enum { FIRST_WITH_WCHAR = 300 };
    if (NEXT(mi_version)() >= FIRST_WITH_WCHAR)
        return (wcslen(text) + 1) * sizeof(wchar_t);
    const uint16_t *end = text;
    while (*end++) {
    }
    return (size_t)((const char *)end - (const char *)text);
}

COPYING_HOOK(void, mi_wcsdup, (const void *text), (text), wide_text_bytes(block))

EXPORT int mi_dupenv_s(char **copy, size_t *length, const char *name);

int mi_dupenv_s(char **copy, size_t *length, const char *name) {
    int error = 0;
    TRACE_COPY((error = NEXT(mi_dupenv_s)(copy, length, name)) ? NULL : *copy, strlen(block) + 1);
    return error;
}

typedef bool block_visitor(const void *heap, const void *area, void *block, size_t size,
                           void *context);
bool mi_heap_visit_blocks(void *heap, bool blocks_too, block_visitor *visit, void *context);
EXPORT void mi_heap_destroy(void *heap);

static bool note_free(const void *heap, const void *area, void *block, size_t size, void *caller) {
    (void)heap, (void)area, (void)size;
    in_allocator = false;
    free_begin(block, (uintptr_t)caller, HOOK_FRAME);
    return true;
}

// It frees all that is left in the heap.
void mi_heap_destroy(void *heap) {
    bool is_nested = is_nested_call(HOOK_CALLER);
    in_allocator = true;
    if (heap && !is_nested)
        NEXT(mi_heap_visit_blocks)(heap, true, note_free, (void *)HOOK_CALLER);
    NEXT(mi_heap_destroy)(heap);
    in_allocator = is_nested;
}
