// Any bytes are refused as a scan's layout or as its pointers, or give what their readers rely on.
#include "analyze/read/scan_contents.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_order(void *last_place, const struct scanned_pointer *pointers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (pointers[i].place <= *(uint64_t *)last_place)
            abort();
        *(uint64_t *)last_place = pointers[i].place;
    }
}

static void check_layout(const struct scan_layout *layout) {
    for (size_t i = 0; i < layout->regions.count; i++) {
        const struct scanned_region *region = &layout->regions.items[i];
        if (region->end < region->start || (i && region->start < region[-1].end))
            abort();
    }
    for (size_t i = 0; i < layout->modules.count; i++)
        if (layout->modules.items[i].end < layout->modules.items[i].start)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct scan_layout layout;
    if (scan_layout_decode(&layout, memcpy(xreallocarray(NULL, size, 1), data, size), size))
        check_layout(&layout);
    scan_layout_release(&layout);

    // A part's body comes first, and its frame after it.
    struct cursor cursor = cursor_over(data, size);
    struct byte_range body = cursor_text(&cursor);
    uint64_t last_place = 0, last_seen = 0;
    scan_part_decode(cursor_over(body.bytes, body.size),
                     cursor_bytes(&cursor, cursor_left(&cursor)), &last_place, check_order,
                     &last_seen);
    return 0;
}
