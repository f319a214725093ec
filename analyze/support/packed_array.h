// An array for what may be millions of records, most of whose bytes are zero. The first
// UNPACKED_RECORDS lie in a plain array. Past that it serves as a cache, and the other records are
// kept packed, in a fraction of the room. All zero is an empty array.
#ifndef ANALYZE_SUPPORT_PACKED_ARRAY_H
#define ANALYZE_SUPPORT_PACKED_ARRAY_H

#include "analyze/support/memory.h"

enum { UNPACKED_RECORDS = 1 << 17, MAX_PACKED_RECORD_BYTES = 192 };

struct packed_array {
    size_t count;

    size_t plain_count; // the rest is private; this is 0 once any record is packed
    char *unpacked;
    size_t capacity;
    uint32_t *indexes;      // of the unpacked records
    ARRAY(uint32_t) places; // by index: where in `words` it was last packed, or 0
    ARRAY(uint32_t) words;
};

// For the two below. `record_bytes` is a multiple of 8, and the same in all calls.
void *packed_array_unpack(struct packed_array *array, size_t index, size_t record_bytes);
void *packed_array_copy(const struct packed_array *array, size_t index, size_t record_bytes,
                        void *copy);
void packed_array_release(struct packed_array *array);

// A pointer to the record, which holds until the next use of this macro. The array grows with
// zeroed records to reach it.
#define PACKED_AT(array, type, index)                                                              \
    (__builtin_expect((index) < (array)->plain_count, 1)                                           \
         ? (type *)(array)->unpacked + (index)                                                     \
         : (type *)packed_array_unpack(array, index, sizeof(type)))

// The value of a record that exists. Several threads may read at once.
#define PACKED_VALUE(array, type, index)                                                           \
    __extension__({                                                                                \
        _Static_assert(sizeof(type) <= MAX_PACKED_RECORD_BYTES, "see packed_array.c");             \
        type copy_;                                                                                \
        *((index) < (array)->plain_count                                                           \
              ? (type *)(array)->unpacked + (index)                                                \
              : (type *)packed_array_copy(array, index, sizeof(type), &copy_));                    \
    })

#endif
