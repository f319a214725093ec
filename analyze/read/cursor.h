// Bounded reading of the format's varints and texts. A failure sticks and every later read gives
// zero, so a caller checks `failed` once, after its last read.
#ifndef ANALYZE_READ_CURSOR_H
#define ANALYZE_READ_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

// Bytes that belong to someone else. They are not NUL-terminated.
struct byte_range {
    const uint8_t *bytes;
    size_t size;
};

static inline struct cursor cursor_over(const void *bytes, size_t size) {
    return (struct cursor){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

static inline size_t cursor_left(const struct cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline uint8_t cursor_fail(struct cursor *cursor) {
    cursor->at = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline uint8_t cursor_byte(struct cursor *cursor) {
    return __builtin_expect(cursor->at < cursor->end, 1) ? *cursor->at++ : cursor_fail(cursor);
}

static inline uint64_t cursor_varint(struct cursor *cursor) {
    uint64_t byte = cursor_byte(cursor);
    if (__builtin_expect(byte < 0x80, 1))
        return byte;
    uint64_t value = byte & 0x7f;
    for (unsigned shift = 7; shift < 64 && cursor->at < cursor->end; shift += 7) {
        byte = *cursor->at++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return cursor_fail(cursor);
}

static inline uint32_t cursor_varint32(struct cursor *cursor) {
    uint64_t value = cursor_varint(cursor);
    return value <= UINT32_MAX ? (uint32_t)value : cursor_fail(cursor);
}

static inline struct byte_range cursor_bytes(struct cursor *cursor, uint64_t size) {
    if (size > cursor_left(cursor))
        size = cursor_fail(cursor);
    cursor->at += size;
    return (struct byte_range){cursor->at - size, size};
}

static inline struct byte_range cursor_text(struct cursor *cursor) {
    return cursor_bytes(cursor, cursor_varint(cursor));
}

#endif
