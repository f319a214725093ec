// Which sites and sizes keep one process's pages in use at one moment. The *pinned* bytes are the
// unused part of the pages that hold any block. docs/reference/resident-size.md has the rules.
#ifndef ANALYZE_MODEL_FRAGMENTATION_FRAGMENTATION_H
#define ANALYZE_MODEL_FRAGMENTATION_FRAGMENTATION_H

#include "analyze/model/fragmentation/allocators.h"
#include "analyze/model/fragmentation/worst_moment.h"
#include "analyze/model/naming/blame.h"

// Some of the live blocks.
struct pinning {
    uint64_t pinned_bytes;
    uint64_t sparse_bytes; // the part of those in pages that are at most a quarter full
    uint64_t live_bytes;
    uint64_t live_blocks;
    uint64_t least_bytes; // of one block
    uint64_t greatest_bytes;
};

struct pinning_site {
    struct blamed_frame site;
    struct pinning sum; // its sizes leave out the size classes that pin little
};

enum { MAX_REMEDIES = 4 };

// All zero before it is measured.
struct fragmentation {
    struct process_moment moment;
    const struct allocator *allocator;
    struct pinning whole;
    uint64_t overhead_bytes; // about how much of the pinned bytes is headers and rounding
    uint64_t other_bytes;    // resident, but in no page with a block and in no mapping; at least

    // The most pinned bytes first.
    ARRAY(struct pinning_site) sites;
    ARRAY(struct pinning) sizes; // one for each size class

    const char *remedies[MAX_REMEDIES]; // for the greatest waste first
    size_t remedy_count;
};

// A page looks emptier than it is if any of its blocks is left out.
bool check_sees_all_blocks(const struct analysis *analysis, struct error *error);
// At the worst moment, or with `wants_end` where the replay ends. It takes two replays.
bool find_fragmentation(struct fragmentation *found, struct analysis *analysis, struct blame *blame,
                        bool wants_end, struct error *error);

// The second of those, which goes up to the moment. The analysis keeps the result and health that
// it had.
bool measure_fragmentation(struct fragmentation *fragmentation, struct analysis *analysis,
                           struct blame *blame, struct process_moment moment, struct error *error);
void fragmentation_release(struct fragmentation *fragmentation);

#endif
