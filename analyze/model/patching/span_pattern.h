// The patterns of --span and SPANTRACE_SPANS. One matches a function's whole name.
#ifndef ANALYZE_MODEL_PATCHING_SPAN_PATTERN_H
#define ANALYZE_MODEL_PATCHING_SPAN_PATTERN_H

#include "analyze/support/error.h"
#include "analyze/support/memory.h"

enum { NEAR_NAMES = 3 };

struct near_name {
    char *name;
    uint32_t distance;
};

struct span_pattern {
    char *typed;
    char *name;     // without "@argN"
    char *anchored; // for pattern_matches
    char *word;     // which every symbol that can match holds, mangled or not; may be empty
    unsigned label_argument;
    uint32_t match_count;
    struct near_name near[NEAR_NAMES]; // the nearest first
};

typedef ARRAY(struct span_pattern) span_patterns;

// Adds the patterns between semicolons. After a wrong one it goes on, and returns false.
bool span_patterns_parse(span_patterns *patterns, const char *text, struct error *error);
void span_patterns_release(span_patterns *patterns);

// The span's name if the symbol matches, for the caller to free; or NULL.
char *span_pattern_match(const struct span_pattern *pattern, const char *symbol);
// Keeps the symbol's name in `near` if it is among the nearest so far.
void span_pattern_compare(struct span_pattern *pattern, const char *symbol);

#endif
