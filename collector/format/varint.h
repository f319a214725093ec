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
