// What a replay leaves for the verdicts: for each group of blocks, a few sums and its live bytes
// over the run. Its size follows the groups, not the events.
//
// Progress is measured in work: a process's allocations and span starts, of which a large block
// counts as several. Unlike time, work is the same in every run, and a server that waits does not
// seem to level off.
#ifndef ANALYZE_MODEL_LEAKS_HISTORY_H
#define ANALYZE_MODEL_LEAKS_HISTORY_H

#include "analyze/model/leaks/leaks.h"

// Something that happens again and again: a site's allocations, or a span's instances.
struct activity {
    uint64_t count;
    uint64_t first_work, last_work;
};

// What a process had done by some point. The byte counts may wrap: only differences are used.
struct progress {
    uint64_t work;
    uint64_t allocated_bytes, freed_bytes; // in all pools
    uint64_t heap_bytes;
    uint64_t earlier_frees; // of blocks from before a late start
    uint64_t frames;        // distinct call sites seen in stacks
};

struct process_history {
    struct progress now;
    ARRAY(struct progress) samples; // at each multiple of 2^sample_shift work
    unsigned sample_shift;
    uint64_t next_sample_work;
    uint64_t events; // allocations and span starts
    uint64_t end_ns;
    bool has_ended; // it exited by itself
};

// The work from a site's first allocation on is cut into slices, whose length is a power of two.
// Each starts at a multiple of its length, so the slices of a younger site fit into an older one's.
enum { MAX_SLICES = 128 };
unsigned slice_shift(uint64_t first_work, uint64_t work);

// A slice in which a group's live bytes changed.
struct level {
    uint64_t work;        // at its start
    uint64_t floor_bytes; // the least that was live, which leaves out short-lived blocks
    uint64_t end_bytes;
    uint64_t end_ns;
};

enum remnant_kind {
    REMNANT_UNJUDGED, // the group's own blocks that no scan has judged
    REMNANT_LOST,     // its own that are lost, directly or not
    REMNANT_LED, // its own that are directly lost, and the blocks of any group that they lead to
    REMNANT_KINDS,
};

// The blocks that were live at the end, but for those that a scan found held.
struct remnants {
    struct lost_sums led;
    uint64_t first_loss_ns, last_loss_ns; // when the first and last of `led` were allocated
    uint64_t lost_blocks, lost_bytes;     // of REMNANT_LOST
    double lost_variance, led_variance;
    uint64_t bytes[][REMNANT_KINDS]; // by the level in which they were allocated
};

struct block_sums {
    struct activity allocations;
    uint64_t freed_blocks;
    uint64_t resized_blocks; // the part of those that realloc freed
    uint64_t first_free_work;
    uint64_t live_bytes, peak_bytes;
    uint64_t largest_bytes; // of one block
    double allocated_bytes, allocated_variance, live_variance;
};

// The blocks of one stack, span path, pool and process.
struct group {
    uint32_t stack, path, process, pool;
    uint64_t slice_end_work; // these three are about the slice of its latest event
    uint64_t floor_bytes;
    uint64_t latest_age_ns; // since `first_ns`, which packs smaller
    uint64_t first_ns;      // of its first allocation
    struct block_sums sums;
    struct level *levels;
    struct remnants *remnants; // or NULL
    uint32_t places;           // a list in the history's array, which 0 ends
    uint8_t level_count, shift;
};

static inline uint64_t group_lost_bytes(const struct group *group) {
    return group->remnants ? group->remnants->lost_bytes : 0;
}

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
    bool is_lost;
};

struct span_activity {
    uint32_t process, path;
    uint32_t unit_path; // the outermost span that repeats, of this one and those around it
    struct activity instances;
};

// What the blocks of a group have in common, but for their stack.
struct context {
    uint32_t process, pool, path;
    uint32_t id;
};

// The groups of a shard of the trace, as that shard left them.
struct absorbed_groups {
    struct packed_array groups;
    uint32_t first_id;
    uint32_t *stacks;      // by the shard's ids
    uint32_t places_shift; // for its lists
};

struct history {
    struct leaks *leaks;
    const struct trace *trace;
    const struct catalog *catalog;
    bool notes_keepers, notes_places;
    struct process_history *processes;
    size_t group_count; // see history_group
    ARRAY(struct listed_place) places;
    ARRAY(struct keeper) keepers;

    struct packed_array groups; // the rest is private
    ARRAY(struct absorbed_groups) absorbed;
    ARRAY(struct span_activity) spans;
    ARRAY(uint32_t) latest_processes; // by stack, plus one: its frames are in `seen_frames`
    struct pair_index seen_frames;    // and a process
    struct pair_index scope_ids;      // a process and a pool
    struct pair_index context_ids;    // a path and a scope
    struct pair_index group_ids;      // a stack and a context
    struct context context;           // of the latest block
    struct pair_index span_ids;       // a path and a process
};

struct history *history_create(struct leaks *leaks);
void history_destroy(struct history *history);
struct listener history_listener(struct history *history);
// Takes the processes that a shard owns. history_find_group will not find their groups.
void history_absorb(struct history *history, struct history *shard,
                    const struct shard_place *place);
void history_finish(struct history *history);

struct group history_group(const struct history *history, uint32_t id);
// NO_ID if there is none. After the replay it needs `notes_keepers`.
uint32_t history_find_group(const struct history *history, const struct block *block);
// NULL if no instance began in that process.
const struct span_activity *history_span(const struct history *history, uint32_t process,
                                         uint32_t path);

// levels.c keeps a group's levels.
void group_enter_slice(struct group *group, uint64_t work);
// After the group's last event: copies its levels, with that of its last slice. Returns how many.
size_t group_levels(const struct group *group, struct level levels[MAX_SLICES + 1]);
size_t group_level_count(const struct group *group);
// These two are for after its last event too. The second gives the level in which a block was
// allocated.
struct remnants *group_remnants(struct group *group);
uint64_t *group_remnant_bytes(struct group *group, uint64_t allocation_ns);

#endif
