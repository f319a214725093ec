#include "analyze/support/ordering.h"

#include "analyze/support/memory.h"

uint32_t *order_by_keys(uint32_t *ids, size_t count, const uint32_t *keys) {
    ARRAY(uint32_t) starts = {0}; // shifted by one while it counts
    for (size_t i = 0; i < count; i++)
        ++*ARRAY_AT(&starts, (size_t)keys[ids ? ids[i] : i] + 1);
    for (size_t key = 1; key < starts.count; key++)
        starts.items[key] += starts.items[key - 1];
    uint32_t *ordered = xcalloc(count, sizeof *ordered);
    for (size_t i = 0; i < count; i++) {
        uint32_t id = ids ? ids[i] : (uint32_t)i;
        ordered[starts.items[keys[id]]++] = id;
    }
    free(starts.items);
    free(ids);
    return ordered;
}
