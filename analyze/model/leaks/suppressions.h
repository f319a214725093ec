// Files of findings to hide, in LeakSanitizer's syntax with one addition:
//
//   # a comment
//   leak:PATTERN   a function, source file or module anywhere in the stack
//   span:PATTERN   a span anywhere in the path, or the whole path as "a > b"
#ifndef ANALYZE_MODEL_LEAKS_SUPPRESSIONS_H
#define ANALYZE_MODEL_LEAKS_SUPPRESSIONS_H

#include "analyze/model/leaks/leaks.h"

#include <stdio.h>

enum { MAX_SUPPRESSIONS_BYTES = 1 << 20 };

struct suppression {
    char *text;          // "leak:parse_*"
    const char *pattern; // within `text`
    bool is_span;
    const char *file; // borrowed
    uint32_t line;

    uint64_t findings; // that it hid; of several lines that match, the first counts
    uint64_t suspects;
    uint64_t live_blocks;
    uint64_t live_bytes;
    uint64_t held_bytes;
    struct lost_sums lost;
};

// All zero is none.
struct suppressions {
    ARRAY(struct suppression) lines;
    ARRAY(uint32_t) by_path;  // private: the first line that matches
    ARRAY(uint32_t) by_frame; // likewise, plus two so that 0 is not yet known
};

// Both add to `suppressions`. A bad line is an error that gives its number.
bool suppressions_load(struct suppressions *suppressions, const char *path, struct error *error);
bool suppressions_read(struct suppressions *suppressions, FILE *in, const char *name,
                       struct error *error);
void suppressions_release(struct suppressions *suppressions);

// The index of the first line that matches, or NO_ID. Use it with one analysis only.
uint32_t suppressions_match(struct suppressions *suppressions, struct analysis *analysis,
                            uint32_t stack, uint32_t path);

#endif
