// Any bytes, taken as a Go binary's data, give named frames or none.
#include "analyze/symbols/go_table.h"

enum { SEGMENT_ADDRESS = 0x1000, ASKED_ADDRESSES = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct go_table table = {0};
    struct string_table strings = {0};
    ARRAY_PUSH(&table.segments, (struct go_segment){SEGMENT_ADDRESS, {data, size}, true});
    go_table_locate(&table);
    for (uint64_t offset = 0; offset < ASKED_ADDRESSES; offset += 5) {
        debug_frames frames = {0};
        if (go_table_find(&table, table.code_start + offset, &strings, &frames) != !!frames.count)
            abort();
        for (size_t i = 0; i < frames.count; i++)
            if (!*string_text(&strings, frames.items[i].name))
                abort();
        free(frames.items);
    }
    go_table_release(&table);
    string_table_release(&strings);
    return 0;
}
