// A tree of a scan's blocks that is small enough to keep until the replay has ended and stacks can
// be blamed. Siblings with one origin are one node, and so is a list or a tree with one origin.
#ifndef ANALYZE_MODEL_SCANS_BLOCK_TREE_H
#define ANALYZE_MODEL_SCANS_BLOCK_TREE_H

#include "analyze/model/scans/roots.h"

// A parent comes before its children. Two nodes may be alike: merging only saves memory.
struct block_node {
    uint32_t parent; // NO_ID for a root
    union {
        uint32_t root; // of a root
        uint32_t stack;
    };
    uint32_t path;
    float bytes_variance; // in a sampled process
    uint64_t bytes;       // these two are of the counted blocks in the node itself
    uint64_t blocks;
};

typedef ARRAY(struct block_node) block_tree;

enum block_parents {
    BY_DOMINATOR,     // see dominators.h. Shared blocks get a shared_root; paths are left out.
    BY_SHORTEST_CHAIN // see nearest_roots.h
};

// For on_scan. The tree is empty only if the scan is damaged. The caller frees its items.
block_tree block_tree_of_scan(struct analysis *analysis, struct roots *roots,
                              enum block_parents parents);

#endif
