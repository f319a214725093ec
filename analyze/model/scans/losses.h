// Which blocks are lost, by each process's last scan that is proof. A block is held if pointers
// lead to it from a root, or from a block that is freed later, or if it is freed later itself.
#ifndef ANALYZE_MODEL_SCANS_LOSSES_H
#define ANALYZE_MODEL_SCANS_LOSSES_H

#include "analyze/model/analysis.h"

enum reach {
    REACH_UNKNOWN, // no scan has judged it: there is none, or the block is younger, or in a pool
    REACH_HELD,
    REACH_LOST,
    REACH_INDIRECTLY_LOST, // a lost block leads to it
};

struct block_reach {
    enum reach reach;
    // Of the REACH_LOST block that leads to it, or its own if it is one. Of a lost cycle that
    // nothing else leads to, the block at the lowest address is the lost one.
    uint32_t leader_stack;
    uint32_t leader_path;
};

struct process_losses {
    const struct trace_scan *proof; // NULL if it has none
    // Without proof: a phrase that follows "process 12 (app) ", with the remedy if there is one.
    // NULL if it had no blocks to scan.
    const char *why_no_proof;
    bool may_miss_leaks; // not all blocks are known, so unknown memory counted as a root
    // Of the blocks that the replay's options chose. In a sampled process these are estimates.
    uint64_t lost_blocks, lost_bytes;
    uint64_t indirectly_lost_blocks, indirectly_lost_bytes;
};

struct losses *losses_create(struct analysis *analysis);
void losses_destroy(struct losses *losses); // takes NULL
// For one replay. Name it before the models that ask it.
struct model losses_model(struct losses *losses);

// Takes the processes that a shard owns.
void losses_absorb(struct losses *losses, struct losses *shard, const struct shard_place *place);

// For another model's on_block_end, when the block is still live.
struct block_reach losses_reach(struct losses *losses, const struct block *block);
// After the replay.
const struct process_losses *losses_of_process(const struct losses *losses, uint32_t process);

#endif
