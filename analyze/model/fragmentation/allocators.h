// What each allocator adds to a block, and what helps when it fragments.
#ifndef ANALYZE_MODEL_FRAGMENTATION_ALLOCATORS_H
#define ANALYZE_MODEL_FRAGMENTATION_ALLOCATORS_H

#include "analyze/read/trace.h"

// The remedies are whole sentences.
struct allocator {
    const char *name;
    uint64_t (*occupied_bytes)(uint64_t size_bytes); // about; with its header, and rounded up
    const char *pinned_remedy;                       // for pages that a few blocks keep in use
    const char *kept_remedy;                         // for pages that hold no block
    const char *threads_remedy;                      // likewise, if there are threads; or NULL
};

// Never NULL: an unknown one gets general advice.
const struct allocator *allocator_of(const struct trace_process *process);

// Four classes of sizes for each doubling, as jemalloc has. Each is known by its greatest size.
uint64_t size_class(uint64_t size_bytes);

#endif
