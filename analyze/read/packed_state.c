#include "analyze/read/packed_state.h"

#include "analyze/read/cursor.h"
#include "analyze/read/opening.h"
#include "collector/format/varint.h"

enum packed_flag {
    PACKED_RUNNING = 1,
    PACKED_HAD_PENDING_FILE = 2,
    PACKED_INCOMPLETE = 4,
    PACKED_ENDS_EARLY = 8
};

enum { MAX_PACKED_WARNINGS = 256 };

struct packed_state {
    uint64_t flags;
    uint64_t entry_count;
    uint64_t snapshot_ticks;
    struct id_map running_keys;
    struct health health;
};

uint8_t *packed_state_encode(const struct trace *trace, uint64_t entry_count, size_t *plain_bytes) {
    size_t running_count = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        running_count += trace->processes.items[i].end == PROCESS_RUNNING;
    size_t room = (4 + running_count) * MAX_VARINT_BYTES;
    for (size_t i = 0; i < trace->health.warnings.count; i++)
        room += MAX_VARINT_BYTES + strlen(trace->health.warnings.items[i].text);

    uint8_t *plain = xcalloc(room, 1);
    uint8_t *out = put_varint(plain, (trace->is_running ? PACKED_RUNNING : 0) |
                                         (trace->ends_early ? PACKED_ENDS_EARLY : 0) |
                                         (trace->has_pending_file ? PACKED_HAD_PENDING_FILE : 0) |
                                         (trace->health.incomplete ? PACKED_INCOMPLETE : 0));
    out = put_varint(put_varint(out, entry_count), trace->snapshot_ticks);
    out = put_varint(out, running_count);
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].end == PROCESS_RUNNING)
            out = put_varint(out, trace->processes.items[i].key);
    // Those of stacks are found again in the entries.
    for (size_t i = 0; i < trace->health.warnings.count; i++)
        if (trace->health.warnings.items[i].effect != HEALTH_OF_STACKS)
            out = put_text(out, trace->health.warnings.items[i].text,
                           strlen(trace->health.warnings.items[i].text));
    *plain_bytes = (size_t)(out - plain);
    return plain;
}

static bool is_packed(const struct trace *trace) {
    return trace->entries.count && trace->entries.items[0].kind == ENTRY_PACKED;
}

// Release the state even if this fails.
static bool decode(const struct trace *trace, struct packed_state *state) {
    size_t plain_bytes = 0;
    uint8_t *plain = trace_entry_unpack(trace, &trace->entries.items[0], &plain_bytes);
    if (!plain)
        return false;
    struct cursor cursor = cursor_over(plain, plain_bytes);
    state->flags = cursor_varint(&cursor);
    state->entry_count = cursor_varint(&cursor);
    state->snapshot_ticks = cursor_varint(&cursor);
    for (uint64_t left = cursor_varint(&cursor); left && !cursor.failed; left--)
        id_map_set(&state->running_keys, cursor_varint(&cursor), 0);
    for (int i = 0; i < MAX_PACKED_WARNINGS && cursor_left(&cursor); i++) {
        struct byte_range text = cursor_text(&cursor);
        if (!cursor.failed)
            health_warn(&state->health, HEALTH_NOTE, "%.*s", (int)text.size, text.bytes);
    }
    state->health.incomplete = state->flags & PACKED_INCOMPLETE;
    bool is_sound = !cursor.failed && !cursor_left(&cursor);
    free(plain);
    return is_sound;
}

static void release(struct packed_state *state) {
    id_map_release(&state->running_keys);
    health_release(&state->health);
}

void packed_state_restore(struct opening *opening) {
    struct trace *trace = opening->trace;
    struct packed_state state = {0};
    if (is_packed(trace) && decode(trace, &state)) {
        trace->is_running = state.flags & PACKED_RUNNING;
        trace->ends_early = state.flags & PACKED_ENDS_EARLY;
        trace->has_pending_file = state.flags & PACKED_HAD_PENDING_FILE;
        trace->snapshot_ticks = state.snapshot_ticks;
        id_map_release(&opening->running_keys);
        opening->running_keys = state.running_keys;
        state.running_keys = (struct id_map){0};
    }
    release(&state);
}

void packed_state_restore_health(const struct opening *opening) {
    struct trace *trace = opening->trace;
    if (!is_packed(trace))
        return;
    struct packed_state state = {0};
    if (decode(trace, &state) && state.entry_count == trace->entries.count &&
        trace->damaged_bytes == 0 && opening->indexed_bytes == trace->file_bytes) {
        // All that this opening found is among the original's warnings, which keep their order.
        health_merge(&state.health, &trace->health, "");
        health_release(&trace->health);
        trace->health = (struct health){0};
    } else {
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "the trace was damaged or cut short after it was packed");
    }
    health_merge(&trace->health, &state.health, "");
    release(&state);
}
