// Writing the format's integers (unsigned LEB128; signed ones zigzagged first) and texts.
// The caller provides the room. Each function returns the end of what it wrote.
#ifndef SPANTRACE_FORMAT_VARINT_H
#define SPANTRACE_FORMAT_VARINT_H

#include <stdint.h>
#include <string.h>

enum { MAX_VARINT_BYTES = 10 };

static inline uint8_t *put_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

// Up to three bytes without a branch, for lengths that are hard to predict. Stores four, and
// returns the length.
__attribute__((always_inline)) static inline uint32_t store_varint(uint8_t *out, uint64_t value) {
    if (__builtin_expect(value >= 1 << 21, 0))
        return (uint32_t)(put_varint(out, value) - out);
    uint32_t bytes = (uint32_t)value + ((uint32_t)value & ~0x7fU);
    bytes += bytes & ~0x7fffU;
#define SEVEN(...)                                                                                 \
    __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
    static const struct {
        uint32_t marks, length;
    } by_top_bit[] = {SEVEN({0, 1}), SEVEN({0x80, 2}), SEVEN({0x8080, 3})};
#undef SEVEN
    size_t top_bit = 63 ^ (unsigned)__builtin_clzll(value | 1);
    bytes |= by_top_bit[top_bit].marks;
    memcpy(out, &bytes, sizeof bytes);
    return by_top_bit[top_bit].length;
}

static inline uint8_t *put_text(uint8_t *out, const void *bytes, size_t size) {
    out = put_varint(out, size);
    memcpy(out, bytes, size);
    return out + size;
}

static inline uint64_t zigzag(int64_t value) {
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t value) {
    return (int64_t)((value >> 1) ^ -(value & 1));
}

#endif
