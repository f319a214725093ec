// Pools that carve small objects from large blocks and do not report them. The code that happens
// to refill one is not the code that filled it, so such a block gets a remedy and no culprit.
#ifndef ANALYZE_MODEL_NAMING_KNOWN_POOLS_H
#define ANALYZE_MODEL_NAMING_KNOWN_POOLS_H

#include "analyze/model/analysis.h"

struct known_pool {
    const char *name;   // stands in place of a function's
    const char *remedy; // whole sentences
};

// The pool that a stack's blocks refill, or NULL.
const struct known_pool *find_known_pool(struct analysis *analysis, uint32_t stack);

#endif
