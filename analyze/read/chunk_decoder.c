#include "analyze/read/chunk_decoder.h"

#include "collector/format/varint.h"

// A pending chunk's steps may end in half a pair, which no event reaches.
static void read_step(struct chunk_decoder *decoder) {
    struct cursor *steps = &decoder->columns[COLUMN_STEPS];
    decoder->events_before_step = cursor_varint(steps);
    decoder->step_ticks = cursor_varint(steps) << STEP_UNIT_SHIFT;
    if (steps->failed)
        decoder->events_before_step = UINT64_MAX;
}

void chunk_decoder_start(struct chunk_decoder *decoder, const struct trace *trace,
                         const struct trace_chunk *chunk, const uint8_t *plain) {
    *decoder = (struct chunk_decoder){.trace = trace, .ticks = chunk->base_ticks};
    struct cursor cursor = cursor_over(plain, chunk->plain_bytes);
    decoder->thread = cursor_varint32(&cursor);
    decoder->tid = cursor_varint32(&cursor);
    uint64_t column_count = cursor_varint(&cursor);
    uint64_t lengths[COLUMN_COUNT] = {0};
    for (uint64_t column = 0; column < column_count && !cursor.failed; column++) {
        uint64_t length = cursor_varint(&cursor);
        if (column < COLUMN_COUNT)
            lengths[column] = length;
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        struct byte_range bytes = cursor_bytes(&cursor, lengths[column]);
        decoder->columns[column] = cursor_over(bytes.bytes, bytes.size);
    }
    decoder->failed = cursor.failed || lengths[COLUMN_OPS] != chunk->event_count;
    read_step(decoder);
}

static inline uint64_t read_address(struct chunk_decoder *decoder, uint64_t *last_on_side) {
    uint8_t code = cursor_byte(&decoder->columns[COLUMN_RECENTS]);
    uint64_t address = decoder->recents[(uint8_t)(decoder->recent_count - code)];
    if (code == RECENT_MISS_ALIGNED || code == RECENT_MISS_BYTES) {
        uint64_t distance = (uint64_t)unzigzag(cursor_varint(&decoder->columns[COLUMN_ADDRESSES]));
        address = *last_on_side + (code ? distance : distance << ALIGNED_DISTANCE_SHIFT);
    }
    decoder->recents[decoder->recent_count++] = address;
    *last_on_side = address;
    return address;
}

static inline void read_fields(struct chunk_decoder *decoder, struct event *event) {
    struct cursor *sites = &decoder->columns[COLUMN_SITES];
    struct cursor *records = &decoder->columns[COLUMN_RECORDS];
    uint32_t kind = event->op;
    if (kind & OP_POOL) {
        event->pool = cursor_varint32(sites);
        kind &= OP_KIND_MASK;
        decoder->failed |= kind > OP_HIDDEN_ALLOC;
    }
    if (kind == OP_ALLOC || kind == OP_REALLOC_ALLOC) {
        event->address = read_address(decoder, &decoder->last_allocated);
        event->value = cursor_varint(&decoder->columns[COLUMN_SIZES]);
        event->site = cursor_varint32(sites);
    } else if (kind == OP_FREE || kind == OP_REALLOC_FREE) {
        event->address = read_address(decoder, &decoder->last_freed);
        event->site = cursor_varint32(sites);
    } else if (kind == OP_SPAN_BEGIN) {
        event->site = cursor_varint32(sites);
    } else if (kind == OP_HIDDEN_ALLOC) {
        event->address = read_address(decoder, &decoder->last_allocated);
    } else if (kind == OP_COUNT) {
        event->site = cursor_varint32(sites);
        event->value = cursor_varint(&decoder->columns[COLUMN_SIZES]);
    } else if (kind == OP_RECORD) {
        event->site = cursor_varint32(records);
        struct byte_range payload = cursor_text(records);
        event->payload = payload.bytes;
        event->value = payload.size;
    } else if (kind != OP_SPAN_END) {
        decoder->failed = true;
    }
}

// Decodes events among which there is no step.
static void decode_run(struct chunk_decoder *restrict decoder, struct event *restrict events,
                       size_t count) {
    const uint8_t *ops = cursor_bytes(&decoder->columns[COLUMN_OPS], count).bytes;
    uint64_t time_ns = trace_time_ns(decoder->trace, decoder->ticks);
    for (struct event *event = events; event < events + count; event++) {
        uint32_t op = *ops++;
        if (op & OP_TIMED) {
            decoder->ticks += cursor_varint(&decoder->columns[COLUMN_TIMES]);
            time_ns = trace_time_ns(decoder->trace, decoder->ticks);
        }
        event->time_ns = time_ns;
        event->op = op & ~(uint32_t)OP_TIMED;
        read_fields(decoder, event);
    }
}

size_t chunk_decode(struct chunk_decoder *decoder, struct event *events, size_t room) {
    size_t left = cursor_left(&decoder->columns[COLUMN_OPS]);
    size_t count = left < room ? left : room;
    for (size_t done = 0; done < count && !decoder->failed;) {
        while (decoder->events_before_step == 0) {
            decoder->ticks += decoder->step_ticks;
            read_step(decoder);
        }
        size_t run = count - done;
        if (run > decoder->events_before_step)
            run = decoder->events_before_step;
        decode_run(decoder, events + done, run);
        decoder->events_before_step -= run;
        done += run;
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        decoder->failed |= column != COLUMN_STEPS && decoder->columns[column].failed;
    return decoder->failed ? 0 : count;
}
