// Allocation that cannot fail, and growing arrays. Running out of memory is the one error that does
// not travel up: it prints a line and exits with status 2.
#ifndef ANALYZE_SUPPORT_MEMORY_H
#define ANALYZE_SUPPORT_MEMORY_H

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define HOT_INLINE static inline __attribute__((always_inline))

__attribute__((noreturn)) void exit_out_of_memory(void);

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xasprintf(const char *format, ...);

__attribute__((returns_nonnull, format(printf, 1, 0))) char *xvasprintf(const char *format,
                                                                        va_list arguments);

// All zero is an empty array. Release it with free(array.items).
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

// Makes room for `needed` items, and returns where they now are.
__attribute__((returns_nonnull)) void *array_reserve(void *items, size_t *capacity, size_t needed,
                                                     size_t item_size);
// The same, and adds zeroed items until there are `needed`.
__attribute__((returns_nonnull)) void *array_extend(void *items, size_t *count, size_t *capacity,
                                                    size_t needed, size_t item_size);

// Appends a value, which must not read the array's items.
#define ARRAY_PUSH(array, ...)                                                                     \
    do {                                                                                           \
        if ((array)->count >= (array)->capacity || !(array)->items)                                \
            (array)->items = array_reserve((array)->items, &(array)->capacity, (array)->count + 1, \
                                           sizeof *(array)->items);                                \
        (array)->items[(array)->count] = (__VA_ARGS__);                                            \
        (array)->count++;                                                                          \
    } while (0)

// A pointer to the item at `index`; the array grows with zeroed items to reach it.
#define ARRAY_AT(array, index)                                                                     \
    (((size_t)(index) < (array)->count && (array)->items                                           \
          ? (array)->items                                                                         \
          : ((array)->items = (__typeof__((array)->items))array_extend(                            \
                 (array)->items, &(array)->count, &(array)->capacity, (size_t)(index) + 1,         \
                 sizeof *(array)->items))) +                                                       \
     (index))

// For a few hundred bytes, for which GCC would use an instruction that is slow to start.
static inline void clear_large(void *bytes, size_t size) {
    __asm__("" : "+r"(size));
    memset(bytes, 0, size);
}

// Frees an array and leaves it empty.
#define ARRAY_RELEASE(array) (free((array)->items), (void)memset(array, 0, sizeof *(array)))

// qsort must not be given NULL.
#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)

// For sorting: -1, 0 or 1.
static inline int compare_numbers(uint64_t first, uint64_t second) {
    return (first > second) - (first < second);
}

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof *(fixed_array))

#endif
