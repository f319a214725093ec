// Blocks as balanced native allocations: each has a row that allocates it and, unless it stayed
// live, a row that frees it. Merged blocks share a site and a fate, so the retained bytes hold.
#ifndef ANALYZE_COMMANDS_EXPORT_FIREFOX_ALLOCATIONS_H
#define ANALYZE_COMMANDS_EXPORT_FIREFOX_ALLOCATIONS_H

#include "analyze/commands/export/firefox/stacks.h"
#include "analyze/commands/export/slice_table.h"
#include "analyze/model/spans/tracks.h"

// Set `blocks.limit` and `tracks`; the rest starts as zero.
struct native_allocations {
    struct slice_table blocks;
    const struct tracks *tracks;
    struct slice_row unpaired_free; // the latest free, until its block ends
    uint64_t unpaired_address;
    ARRAY(ARRAY(struct allocation_row)) processes; // once finished
};

struct model native_allocations_model(struct native_allocations *allocations);
// After the replay, and before writing.
void native_allocations_finish(struct native_allocations *allocations,
                               struct shared_tables *shared);
// Into the process's main thread; nothing if it has no rows.
void native_allocations_write(struct native_allocations *allocations, uint32_t process,
                              struct json *json);
void native_allocations_release(struct native_allocations *allocations);

#endif
