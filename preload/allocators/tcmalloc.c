// tcmalloc's own names.
#include "preload/allocators/allocator.h"

#define BY_SIZE(name) ALLOCATING_HOOK(name, (size_t size), (size), size)

BY_SIZE(tc_malloc)
BY_SIZE(tc_malloc_skip_new_handler)
BY_SIZE(tc_valloc)
BY_SIZE(tc_pvalloc)
ALLOCATING_HOOK(tc_calloc, (size_t count, size_t size), (count, size), (count * size))
ALLOCATING_HOOK(tc_memalign, (size_t align, size_t size), (align, size), size)
POSIX_MEMALIGN_HOOK(tc_posix_memalign)
MOVING_HOOK(tc_realloc, (void *block, size_t size), (block, size), size, size == 0)
FREEING_HOOK(tc_free, (void *block), (block))
FREEING_HOOK(tc_cfree, (void *block), (block))
FREEING_HOOK(tc_free_sized, (void *block, size_t size), (block, size))
FREEING_HOOK(tc_free_aligned_sized, (void *block, size_t align, size_t size), (block, align, size))

#define NEW_FORMS(stem)                                                                            \
    BY_SIZE(stem)                                                                                  \
    ALLOCATING_HOOK(stem##_nothrow, (size_t size, const void *tag), (size, tag), size)             \
    ALLOCATING_HOOK(stem##_aligned, (size_t size, size_t align), (size, align), size)              \
    ALLOCATING_HOOK(stem##_aligned_nothrow, (size_t size, size_t align, const void *tag),          \
                    (size, align, tag), size)

#define DELETE_FORMS(stem)                                                                         \
    FREEING_HOOK(stem, (void *block), (block))                                                     \
    FREEING_HOOK(stem##_nothrow, (void *block, const void *tag), (block, tag))                     \
    FREEING_HOOK(stem##_sized, (void *block, size_t size), (block, size))                          \
    FREEING_HOOK(stem##_aligned, (void *block, size_t align), (block, align))                      \
    FREEING_HOOK(stem##_aligned_nothrow, (void *block, size_t align, const void *tag),             \
                 (block, align, tag))                                                              \
    FREEING_HOOK(stem##_sized_aligned, (void *block, size_t size, size_t align),                   \
                 (block, size, align))

NEW_FORMS(tc_new)
NEW_FORMS(tc_newarray)
DELETE_FORMS(tc_delete)
DELETE_FORMS(tc_deletearray)
