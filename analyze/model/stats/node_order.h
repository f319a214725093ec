// The nodes of a selection as a tree, in the order in which they are written.
#ifndef ANALYZE_MODEL_STATS_NODE_ORDER_H
#define ANALYZE_MODEL_STATS_NODE_ORDER_H

#include "analyze/model/stats/selection.h"

struct node_order {
    ARRAY(uint32_t) paths;  // each before its children
    uint32_t *first_child;  // by path, or ROOT_PATH for none; those of ROOT_PATH are the roots
    uint32_t *next_sibling; // likewise. These two link all nodes, whatever `top` is.
};

// All nodes by name, which one run does not change from another.
struct node_order order_by_name(const struct selection *selection);
// The `top` nodes with the most of the worst metric; those that are `urgent`, by path, come first.
// `urgent` may be NULL.
struct node_order order_by_weight(const struct selection *selection, uint64_t top,
                                  const bool *urgent);
void node_order_release(struct node_order *order);

#endif
