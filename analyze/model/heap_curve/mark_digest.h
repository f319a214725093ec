// What a chart needs to know of a replay's marks, in memory that does not follow their number.
#ifndef ANALYZE_MODEL_HEAP_CURVE_MARK_DIGEST_H
#define ANALYZE_MODEL_HEAP_CURVE_MARK_DIGEST_H

#include "analyze/replay/listener.h"

enum { MAX_MARK_GROUPS = 26, MAX_KEPT_MARKS = 4096 };

// The marks of one name.
struct mark_group {
    uint64_t count;
    uint64_t first_ns;
    uint64_t last_ns;
};

struct kept_mark {
    uint64_t time_ns;
    char *name;
};

// All zero is empty.
struct mark_digest {
    uint64_t count;
    struct string_table group_names; // the first names to occur; their ids index `groups`
    struct mark_group groups[MAX_MARK_GROUPS];
    uint64_t ungrouped_count;
    ARRAY(struct kept_mark) kept; // all of the marks, or an even choice
    unsigned thinnings;           // each has dropped every other one
};

// Returns its group, or MAX_MARK_GROUPS if it has none.
uint32_t mark_digest_add(struct mark_digest *digest, const struct mark *mark);
void mark_digest_release(struct mark_digest *digest);

#endif
