// Turns a top-down tree over: below the root is one node a name, holding its self cost, and below
// each of those are the spans or callers around it, innermost first. Repeats of a name in a row
// collapse. The whole can be far larger than its source, so nodes are made as they are walked.
#ifndef ANALYZE_MODEL_COSTS_BOTTOM_UP_H
#define ANALYZE_MODEL_COSTS_BOTTOM_UP_H

#include "analyze/model/costs/focus.h"

// A node's self and total are the same. The root's total is the sum of its children and of its
// self, which is what happened outside every span.
//
// `is_kept`, by node of the source, may be NULL for all. Without `with_lines`, the lines of a
// function are one node. The source and the focus must outlive the result.
struct cost_tree *bottom_up_build(const struct cost_tree *source, const struct focus *focus,
                                  const bool *is_kept, bool with_lines);

// How many steps it takes to walk all of such a tree to `depth` levels.
uint64_t bottom_up_steps(const struct cost_tree *source, const struct focus *focus, uint64_t depth);

#endif
