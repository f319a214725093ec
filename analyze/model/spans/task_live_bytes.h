// What each instance's tasks, and the spans inside them, allocated and never freed. A block counts
// for the instances that were open above it when it was allocated, so a first replay finds the
// blocks and a second follows their allocations.
#ifndef ANALYZE_MODEL_SPANS_TASK_LIVE_BYTES_H
#define ANALYZE_MODEL_SPANS_TASK_LIVE_BYTES_H

#include "analyze/replay/listener.h"

struct live_share {
    uint64_t self_bytes;
    uint64_t total_bytes;
};

// All zero is empty.
struct task_live_bytes {
    ARRAY(struct surviving_block) blocks;
    size_t next_block;
    ARRAY(struct live_share) open; // by slot
    uint64_t outliving_bytes;
};

// In the first replay, for each block that is live at the end; then sort them.
void task_live_bytes_note(struct task_live_bytes *live, const struct block *block);
void task_live_bytes_sort(struct task_live_bytes *live);

// In the second replay, for the listener's calls of these names.
void task_live_bytes_on_alloc(struct task_live_bytes *live, const struct block *block);
void task_live_bytes_on_outliving(struct task_live_bytes *live, uint32_t slot);
struct live_share task_live_bytes_on_span_end(struct task_live_bytes *live,
                                              const struct span_instance *span);

void task_live_bytes_release(struct task_live_bytes *live);

#endif
