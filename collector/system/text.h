// Building short texts without stdio, which allocates and needs kilobytes of stack.
#ifndef COLLECTOR_SYSTEM_TEXT_H
#define COLLECTOR_SYSTEM_TEXT_H

#include "collector/system/compiler.h"

// Always NUL-terminated. What does not fit is dropped, and `overflowed` stays set.
struct text {
    char *bytes;
    size_t capacity;
    size_t length;
    bool overflowed;
};

static inline struct text text_in(char *bytes, size_t capacity) {
    bytes[0] = '\0';
    return (struct text){.bytes = bytes, .capacity = capacity};
}

void text_add_bytes(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *more);
void text_add_number(struct text *text, uint64_t number, unsigned base);

// Reads digits and moves the cursor past them. False if there are none, or too many.
bool text_take_number(const char **cursor, unsigned base, uint64_t *number);

#endif
