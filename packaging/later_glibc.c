// For the portable analyzer: functions that glibc 2.28 lacks, and that the archives of libdw,
// libelf and json-c call when they were compiled on Debian 13.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The C23 forms differ only in reading the prefix 0b, which none of these libraries needs.
#define C23_FORM(type, name, ...)                                                                  \
    type c23_##name(__VA_ARGS__) __asm__("__isoc23_" #name);                                       \
    type c23_##name(__VA_ARGS__)

#define C23_CONVERSION(type, name)                                                                 \
    C23_FORM(type, name, const char *text, char **end, int base) {                                 \
        return name(text, end, base);                                                              \
    }

#define C23_SCAN(name, source_type)                                                                \
    C23_FORM(int, name, source_type source, const char *format, ...) {                             \
        va_list targets;                                                                           \
        va_start(targets, format);                                                                 \
        int count = v##name(source, format, targets);                                              \
        va_end(targets);                                                                           \
        return count;                                                                              \
    }

C23_CONVERSION(long, strtol)
C23_CONVERSION(unsigned long, strtoul)
C23_CONVERSION(long long, strtoll)
C23_CONVERSION(unsigned long long, strtoull)
C23_SCAN(sscanf, const char *)
C23_SCAN(fscanf, FILE *)

// json-c seeds its hash tables with this.
uint32_t random_word(void) __asm__("arc4random");
uint32_t random_word(void) {
    uint32_t word;
    if (getentropy(&word, sizeof word) != 0)
        abort();
    return word;
}
