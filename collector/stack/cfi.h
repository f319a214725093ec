// Reads a module's .eh_frame: how to find the caller's registers at one code address.
// libunwind does this under the loader's lock, which a hook must not wait for. This reader does not
// allocate or lock. It asks the kernel whether the tables can be read, and then trusts them as far
// as C++ exceptions do.
#ifndef COLLECTOR_STACK_CFI_H
#define COLLECTOR_STACK_CFI_H

#include "collector/stack/machine.h"

// "CFA" is DWARF's name for the frame's base: the caller's stack pointer.
enum cfi_place {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_AT_CFA_OFFSET,
    CFI_IS_CFA_OFFSET,
    CFI_IS_REGISTER_OFFSET,
    CFI_AT_EXPRESSION, // `offset` is the distance from the row's `expressions`
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t place;
    uint8_t base_register;
    int32_t offset;
};

struct cfi_rules {
    struct cfi_rule cfa;
    struct cfi_rule registers[CFI_REGISTER_COUNT];
};

enum { CFI_MAX_REMEMBERED_STATES = 3 };

// Too large for a hook to keep on the host's stack.
struct cfi_row {
    struct cfi_rules rules;
    const uint8_t *expressions;
    bool is_signal_frame; // its caller was interrupted, and so is not after a call
    // The reader's own, while it works the row out.
    struct cfi_rules initial;
    struct cfi_rules remembered[CFI_MAX_REMEMBERED_STATES];
};

static inline void cfi_clear_row(struct cfi_row *row) {
    row->rules = (struct cfi_rules){0};
    row->is_signal_frame = false;
}

// False if the module has no data for the address, or data of a kind that is not understood.
bool cfi_find_row(const void *eh_frame_header, uintptr_t address, struct cfi_row *row);

static inline uint64_t cfi_take_unsigned(const uint8_t **cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*cursor)++;
        value |= (uint64_t)(byte & 0x7f) << (shift & 63);
        if (byte < 0x80)
            return value;
    }
}

static inline int64_t cfi_take_signed(const uint8_t **cursor) {
    const uint8_t *start = *cursor;
    uint64_t value = cfi_take_unsigned(cursor);
    unsigned bits = 7 * (unsigned)(*cursor - start);
    return bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

// A little-endian number of 1 to 8 bytes.
uint64_t cfi_take_fixed(const uint8_t **cursor, size_t size_bytes, bool is_signed);

#endif
