// What a trace says about generated code. docs/internals/format.md is the specification.
#ifndef SPANTRACE_FORMAT_LANGUAGES_H
#define SPANTRACE_FORMAT_LANGUAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The count of a NOTICE_RUNTIME: what runs in the process, and how it was started.
enum runtime_flag {
    RUNTIME_PYTHON = 1, // 3.12 or later
    RUNTIME_V8 = 2,
    RUNTIME_JVM = 4,
    RUNTIME_V8_HIDES_INTERPRETED = 8,  // without --interpreted-frames-native-stack
    RUNTIME_JVM_NO_FRAME_POINTER = 16, // without -XX:+PreserveFramePointer
    RUNTIME_JVM_NEEDS_MAP = 32,        // its own tables of methods could not be read
    RUNTIME_INLINES = 64,
    RUNTIME_MAGLEV_INLINES = 128,   // V8's quicker optimizer has a switch of its own
    RUNTIME_CUT_BY_LIBUNWIND = 256, // which cannot go on through generated code
};

// The count of a NOTICE_PERF_MAP_REFUSED.
enum map_refusal {
    MAP_NOT_A_PLAIN_FILE = 1, // or it has another name too
    MAP_OF_ANOTHER_USER,
    MAP_WRITABLE_BY_ALL,
    MAP_TOO_LARGE,
    MAP_UNREADABLE,
    MAP_TOO_LARGE_FOR_RING,
};

// A position in a process's perf map is an offset in the file, and above that the number of times
// that the file was begun anew. So positions only rise.
enum { MAP_OFFSET_BITS = 28 };

// "7f21e8e57ab3 b py::f:/srv/app.py". Both numbers are hexadecimal, and may start with "0x".
struct map_line {
    uint64_t start;
    uint64_t size_bytes;
    const char *name; // to the end of the line
};

// No function is this large.
enum { MAX_GENERATED_BYTES = 1 << 26 };

static inline bool map_take_number(const char **at, const char *end, uint64_t *number) {
    if (end - *at > 2 && (*at)[0] == '0' && (*at)[1] == 'x')
        *at += 2;
    const char *first = *at;
    for (*number = 0; *at < end && **at != ' '; ++*at) {
        unsigned digit = (unsigned)(**at - '0'), letter = (unsigned)((**at | 0x20) - 'a');
        if ((digit > 9 && letter > 5) || *number >> 60)
            return false;
        *number = *number << 4 | (digit <= 9 ? digit : letter + 10);
    }
    bool has_digits = *at > first;
    while (*at < end && **at == ' ')
        ++*at;
    return has_digits && *at < end;
}

// `end` is the place of the newline.
static inline bool map_parse_line(const char *at, const char *end, struct map_line *line) {
    bool is_sound =
        map_take_number(&at, end, &line->start) && map_take_number(&at, end, &line->size_bytes);
    line->name = at;
    return is_sound && line->size_bytes - 1 < MAX_GENERATED_BYTES &&
           line->start + line->size_bytes > line->start;
}

#endif
