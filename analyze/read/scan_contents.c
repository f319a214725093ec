#include "analyze/read/scan_contents.h"

#include "collector/format/varint.h"

enum { POINTER_BATCH = 256 };

static uint64_t add_distance(struct cursor *cursor, uint64_t address, uint64_t distance) {
    return distance <= UINT64_MAX - address ? address + distance : cursor_fail(cursor);
}

static void decode_modules(struct scan_layout *layout, struct cursor *cursor) {
    for (uint64_t size_bytes, last_start = 0; (size_bytes = cursor_varint(cursor));) {
        struct scanned_module module = {.start = cursor_varint(cursor)};
        module.end = add_distance(cursor, module.start, size_bytes);
        uint64_t thread_bytes = cursor_varint32(cursor), alignment = cursor_varint32(cursor);
        module.thread_data_bytes =
            alignment ? (thread_bytes + alignment - 1) / alignment * alignment : thread_bytes;
        module.load_bias = cursor_varint(cursor);
        module.file_bytes = cursor_varint(cursor);
        module.file_mtime_ns = cursor_varint(cursor);
        module.build_id = cursor_text(cursor);
        module.path = cursor_text(cursor);
        if (module.start < last_start || module.build_id.size > MAX_BUILD_ID_BYTES)
            cursor_fail(cursor);
        last_start = module.start;
        ARRAY_PUSH(&layout->modules, module);
    }
}

bool scan_layout_decode(struct scan_layout *layout, uint8_t *owned_bytes, size_t size) {
    *layout = (struct scan_layout){0};
    layout->bytes = owned_bytes;
    if (!owned_bytes)
        return false;
    struct cursor cursor = cursor_over(owned_bytes, size);
    decode_modules(layout, &cursor);
    for (struct scanned_region region = {0}; (region.flags = cursor_varint32(&cursor));) {
        region.start = add_distance(&cursor, region.end, cursor_varint(&cursor));
        region.end = add_distance(&cursor, region.start, cursor_varint(&cursor));
        ARRAY_PUSH(&layout->regions, region);
    }
    layout->flags = cursor_varint(&cursor);
    for (struct stopped_thread thread; (thread.tid = cursor_varint32(&cursor));) {
        thread.stack_pointer = cursor_varint(&cursor);
        thread.thread_pointer = cursor_varint(&cursor);
        ARRAY_PUSH(&layout->threads, thread);
        for (uint64_t value; (value = cursor_varint(&cursor));)
            ARRAY_PUSH(&layout->registers, (struct register_value){thread.tid, value});
    }
    return !cursor.failed;
}

bool scan_layout_read(const struct trace *trace, const struct trace_scan *scan,
                      struct scan_layout *layout) {
    size_t size = 0;
    uint8_t *bytes = trace_entry_unpack(trace, &trace->entries.items[scan->entry], &size);
    return scan_layout_decode(layout, bytes, size);
}

void scan_layout_release(struct scan_layout *layout) {
    free(layout->modules.items);
    free(layout->regions.items);
    free(layout->threads.items);
    free(layout->registers.items);
    free(layout->bytes);
}

bool scan_part_decode(struct cursor body, struct byte_range plain, uint64_t *last_place,
                      pointer_visitor *visit, void *context) {
    cursor_varint(&body); // its scan and its number
    cursor_varint(&body);
    uint64_t left = cursor_varint(&body);
    struct cursor values = cursor_over(plain.bytes, plain.size);
    struct byte_range first_column = cursor_bytes(&values, cursor_varint(&body));
    struct cursor heads = cursor_over(first_column.bytes, first_column.size);
    struct scanned_pointer batch[POINTER_BATCH], last = {0};
    bool is_sound = !body.failed;
    while (left && is_sound) {
        size_t count = left < POINTER_BATCH ? left : POINTER_BATCH;
        for (size_t i = 0; i < count; i++) {
            uint64_t head = cursor_varint(&heads),
                     distance = (uint64_t)unzigzag(cursor_varint(&values));
            last.place += (head >> POINTER_GAP_SHIFT) * SCAN_WORD_BYTES;
            last.value = (head & POINTER_BASE_IS_PLACE ? last.place : last.value) +
                         (head & POINTER_IS_IN_BYTES ? distance : distance * SCAN_WORD_BYTES);
            is_sound &= last.place > *last_place;
            *last_place = last.place;
            batch[i] = last;
        }
        is_sound &= !heads.failed && !values.failed;
        if (is_sound)
            visit(context, batch, count);
        left -= count;
    }
    return is_sound;
}

bool scan_pointers_read(const struct trace *trace, const struct trace_scan *scan,
                        pointer_visitor *visit, void *context) {
    uint64_t last_place = 0;
    bool is_sound = true;
    for (size_t i = 0; i < scan->parts.count && is_sound; i++) {
        const struct trace_entry *entry = &trace->entries.items[scan->parts.items[i]];
        size_t size = 0;
        uint8_t *body = trace_entry_body(trace, entry),
                *plain = trace_entry_unpack(trace, entry, &size);
        is_sound = body && plain &&
                   scan_part_decode(cursor_over(body, entry->body_bytes),
                                    (struct byte_range){plain, size}, &last_place, visit, context);
        free(body);
        free(plain);
    }
    return is_sound;
}
