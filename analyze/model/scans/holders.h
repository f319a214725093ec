// One process's heap at a scan, by what retains it: a tree of roots, and allocation sites below
// them. A node retains its blocks, and what would be lost if any one of them went. A block whose
// site is on the path to it already stays in its holder's node, so lists and trees add no depth.
#ifndef ANALYZE_MODEL_SCANS_HOLDERS_H
#define ANALYZE_MODEL_SCANS_HOLDERS_H

#include "analyze/model/costs/cost_tree.h"
#include "analyze/model/naming/containers.h"
#include "analyze/model/scans/block_tree.h"
#include "analyze/model/scans/scan_choice.h"

// Paths have this many sites at most, and fewer if there would be too many nodes.
enum { MAX_HOLDER_DEPTH = 32, MAX_HOLDER_NODES = 100000 };

// Where the tree's totals keep their numbers. A change is its gain less its loss, and one of the
// two is zero, so that rows can be sorted and added up as costs are.
#define RETAINED_BYTES METRIC_LIVE_BYTES
#define RETAINED_BLOCKS METRIC_LIVE_BLOCKS
#define GAINED_BYTES METRIC_ALLOCATED_BYTES
#define GAINED_BLOCKS METRIC_ALLOCATIONS
#define SHED_BYTES METRIC_FREED_BYTES
#define SHED_BLOCKS METRIC_DEALLOCATIONS

static inline int64_t change_in_bytes(const struct costs *costs) {
    return saturating_signed(costs->value[GAINED_BYTES]) -
           saturating_signed(costs->value[SHED_BYTES]);
}

static inline int64_t change_in_blocks(const struct costs *costs) {
    return saturating_signed(costs->value[GAINED_BLOCKS]) -
           saturating_signed(costs->value[SHED_BLOCKS]);
}

enum { SHOWN_SCAN, EARLIER_SCAN, COMPARED_SCANS };

struct holders {
    struct analysis *analysis;
    struct scan_choice choice; // the caller may change its two scans before the replay

    // These are set when it is finished. An earlier scan that is damaged then leaves the choice.
    struct cost_tree *tree; // NULL if there is no scan to show, or it is damaged
    uint32_t cut_depth;     // not 0: deeper blocks are counted in the node of this many sites

    struct roots *roots; // the rest is private
    struct site_namer *namer;
    uint32_t wanted_pid;
    block_tree blocks[COMPARED_SCANS];
    ARRAY(const char *) label_kinds;
    struct string_table texts;
};

// `pid` is as for choose_scans. The namer is borrowed, so that several processes can share one.
struct holders *holders_create(struct site_namer *namer, uint32_t pid);
void holders_destroy(struct holders *holders); // takes NULL
// For one replay.
struct model holders_model(struct holders *holders);

// A root's kind, or "site".
const char *holder_kind(const struct holders *holders, uint32_t node);

#endif
