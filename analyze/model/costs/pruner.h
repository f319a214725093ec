// Cuts a tree down to a budget, by keeping the heaviest branch whose parent is kept, again and
// again. The caller knows the tree, the weights and the budget, and is asked only about the nodes
// that are kept, so the tree may grow as it is walked:
//
//   pruner_start_at(&pruner, root);
//   for (uint32_t id; (id = pruner_heaviest(&pruner)) && has_room();) {
//       ... add the children of pruner.branches.items[id].node to pruner.children ...
//       pruner_keep(&pruner);
//   }
#ifndef ANALYZE_MODEL_COSTS_PRUNER_H
#define ANALYZE_MODEL_COSTS_PRUNER_H

#include "analyze/model/costs/sort_key.h"

#define NO_LIMIT UINT64_MAX

// A child of a kept branch. Siblings are neighbours in order of weight, so the kept ones come
// first.
struct branch {
    uint64_t weight;
    uint32_t node;   // the caller's id
    uint32_t parent; // this and `first_child` index `branches`
    uint32_t level;  // 1 for a root
    uint32_t first_child;
    uint32_t child_count;
    uint32_t kept_children;
};

// Set the two limits; the rest starts as zero.
struct pruner {
    uint64_t most_children; // of each branch
    uint64_t most_levels;   // below a root
    ARRAY(struct ranked) children;
    ARRAY(struct branch) branches; // the first stands above the roots
    ARRAY(uint32_t) candidates;    // a binary heap
};

void pruner_start_at(struct pruner *pruner, uint32_t root);
// For several roots, which it takes from `children`. Each is pruned in its turn.
void pruner_start(struct pruner *pruner);
// Gives up what is left below the latest root, and turns to the next. False if there is none.
bool pruner_next_root(struct pruner *pruner);
// The branch that would be kept next, or 0 if there is none.
static inline uint32_t pruner_heaviest(const struct pruner *pruner) {
    return pruner->candidates.count ? pruner->candidates.items[0] : 0;
}
// Keeps that branch, and takes `children` for its own.
void pruner_keep(struct pruner *pruner);
void pruner_release(struct pruner *pruner);

// Walks the kept branches depth first, from 0 until it is 0 again.
uint32_t pruner_walk(const struct pruner *pruner, uint32_t id);

#endif
