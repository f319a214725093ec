// Tells the C and C++ runtimes' own blocks, such as stdio buffers and locale data, from those that
// they hand to the program, as strdup does.
#ifndef ANALYZE_MODEL_LEAKS_RUNTIME_BLOCKS_H
#define ANALYZE_MODEL_LEAKS_RUNTIME_BLOCKS_H

#include "analyze/model/analysis.h"

enum block_owner {
    OWNER_PROGRAM,
    OWNER_RUNTIME,
    OWNER_RUNTIME_FOR_PROGRAM, // the runtime's, but they pile up only by the program's doing
    OWNER_COUNT,
};

// All zero but `analysis` is ready for use.
struct owner_cache {
    struct analysis *analysis;
    ARRAY(uint8_t) frames;
};

enum block_owner stack_owner(struct owner_cache *cache, uint32_t stack);

#endif
