// What a replay leaves for the verdicts: for each group of blocks, a few sums and its live bytes in
// each slice in which they changed. Its size follows the groups, not the events.
#ifndef ANALYZE_MODEL_LEAKS_HISTORY_H
#define ANALYZE_MODEL_LEAKS_HISTORY_H

#include "analyze/model/leaks/clock.h"
#include "analyze/model/leaks/leaks.h"

// The blocks of one stack, span path, pool and process. Its lists are chained through the history's
// arrays, whose first items are unused, so 0 ends a list.
struct group {
    uint32_t stack, path, process, pool;
    uint32_t slice; // of its latest event
    uint32_t levels, survivors, places;
    uint64_t live_bytes;
    uint64_t floor_bytes; // the least in `slice`
    uint64_t peak_bytes;
    uint64_t largest_bytes; // of one block
    struct activity allocations;
    uint64_t freed_blocks;
    uint64_t first_free_work;
    uint64_t last_allocation_ns;
    double lifetimes_ns;       // summed over the freed blocks
    double survivor_births_ns; // and over the others
    double allocated_bytes, allocated_variance, live_variance;
};

struct level {
    uint32_t next; // an earlier slice
    uint32_t slice;
    uint64_t floor_bytes;
    uint64_t end_bytes;
};

// The bytes allocated in a slice that were still live at the end.
struct survivors {
    uint32_t next;
    uint32_t slice;
    uint64_t bytes;
};

struct listed_place {
    uint32_t next;
    uint32_t caller; // the frame that called free
    uint32_t path;
    uint64_t blocks;
};

// A span instance that allocated a block which was live at the end.
struct keeper {
    uint64_t instance;
    uint32_t group;
};

struct span_activity {
    uint32_t process, path;
    uint32_t unit_path; // the outermost span that repeats, of this one and those around it
    struct activity instances;
};

struct history {
    struct leaks *leaks;
    const struct trace *trace;
    const struct catalog *catalog;
    bool notes_keepers, notes_places;
    struct clock *clocks; // by process; without slices if it was not followed
    ARRAY(struct group) groups;
    ARRAY(struct level) levels;
    ARRAY(struct survivors) survivors;
    ARRAY(struct listed_place) places;
    ARRAY(struct keeper) keepers;

    ARRAY(struct span_activity) spans; // the rest is private
    ARRAY(uint32_t) latest_groups;     // by stack, plus one
    ARRAY(uint32_t) latest_spans;      // by path, plus one
    ARRAY(uint32_t) latest_processes;  // by stack, plus one: its frames are in `seen_frames`
    struct id_map seen_frames, scope_ids, context_ids, group_ids, span_ids, survivor_ids;
};

struct history *history_create(struct leaks *leaks);
void history_destroy(struct history *history);
struct listener history_listener(struct history *history);
void history_finish(struct history *history);

// NO_ID if there is none.
uint32_t history_find_group(const struct history *history, const struct block *block);
// NULL if no instance began in that process.
const struct span_activity *history_span(const struct history *history, uint32_t process,
                                         uint32_t path);

// The sum of some groups of one process. Arrays are by boundary of its clock.
struct profile {
    const struct clock *clock;
    double floor[MAX_SLICES + 1];     // the least bytes live in the slice; last, those at the end
    double survivors[MAX_SLICES + 1]; // bytes allocated before the boundary, and live at the end
    struct group sum;                 // keys and lists aside
    const struct activity *unit;      // the span that repeats around it, or NULL; for the caller
};

void history_profile(const struct history *history, const uint32_t *groups, size_t count,
                     struct profile *profile);

static inline uint64_t group_live_blocks(const struct group *group) {
    uint64_t count = group->allocations.count;
    return count > group->freed_blocks ? count - group->freed_blocks : 0;
}

#endif
