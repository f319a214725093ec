#include "collector/system/text.h"

#include <string.h>

static const char digits[] = "0123456789abcdef";

void text_add_bytes(struct text *text, const char *bytes, size_t length) {
    size_t room = text->capacity - text->length - 1;
    if (length > room) {
        length = room;
        text->overflowed = true;
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *more) {
    text_add_bytes(text, more, strlen(more));
}

void text_add_number(struct text *text, uint64_t number, unsigned base) {
    char spelled[20];
    size_t start = sizeof spelled;
    do {
        spelled[--start] = digits[number % base];
        number /= base;
    } while (number);
    text_add_bytes(text, spelled + start, sizeof spelled - start);
}

bool text_take_number(const char **cursor, unsigned base, uint64_t *number) {
    const char *start = *cursor;
    *number = 0;
    for (const char *digit; (digit = memchr(digits, **cursor, base)); ++*cursor)
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit - digits, number))
            return false;
    return *cursor != start;
}
