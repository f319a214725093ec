// Who holds the blocks of an allocation site: the shortest chains of pointers that lead to them.
// A chain starts on a stack only if none starts at a variable, since stacks keep stale pointers.
#ifndef ANALYZE_MODEL_SCANS_HELD_BY_H
#define ANALYZE_MODEL_SCANS_HELD_BY_H

#include "analyze/model/naming/blame.h"
#include "analyze/model/scans/roots.h"

enum { MAX_CHAIN_LINKS = 8, MAX_CHAINS = 10 };

// The texts live as long as the model.
struct holder_chain {
    struct root_name root;
    // The blocks from the root to the site's own, each called by its container ("map node") or by
    // the function that allocated it. No name comes twice. "…" stands for the middle of a long one.
    const char *links[MAX_CHAIN_LINKS];
    size_t link_count;
    uint64_t bytes; // of the site's blocks that are held this way; estimates in a sampled process
    uint64_t blocks;
};

// All zero is none.
struct holder_chains {
    struct holder_chain items[MAX_CHAINS]; // the greatest first
    size_t count;
    uint64_t bytes;                // of all chains, also those past MAX_CHAINS
    const struct trace_scan *scan; // that saw the most of the site's bytes held
};

struct block_origin {
    uint32_t stack;
    uint32_t path;
};

struct held_by *held_by_create(struct analysis *analysis, struct blame *blame);
void held_by_destroy(struct held_by *held_by); // takes NULL
// For one replay. It looks at two scans of a process at most.
struct model held_by_model(struct held_by *held_by);
// Takes the processes that a shard owns.
void held_by_absorb(struct held_by *held_by, struct held_by *shard,
                    const struct shard_place *place);

// After the replay, for the heap blocks of one process that have one of these origins, of which no
// two may be equal. It reads debug information, so ask only about what will be shown.
struct holder_chains held_by_find(struct held_by *held_by, uint32_t process,
                                  const struct block_origin *origins, size_t origin_count);

#endif
