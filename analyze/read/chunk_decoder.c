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

// The hot columns are read without looking at their ends. A batch can overrun one by no more than
// the padding after the chunk, and is thrown away if it did.
_Static_assert(BATCH_EVENTS * 2 * MAX_VARINT_BYTES + 8 <= UNPACKED_PADDING_BYTES,
               "an event has at most two varints in a column");

// No branch up to four bytes, since lengths are hard to predict.
HOT_INLINE uint64_t take_varint(const uint8_t **at) {
    uint32_t bytes;
    memcpy(&bytes, *at, sizeof bytes);
    uint32_t last_bytes = ~bytes & 0x80808080;
    if (__builtin_expect(last_bytes == 0, 0)) {
        struct cursor cursor = cursor_over(*at, MAX_VARINT_BYTES);
        uint64_t value = cursor_varint(&cursor);
        *at = cursor.at;
        return value;
    }
    *at += (unsigned)__builtin_ctz(last_bytes) / 8 + 1;
    bytes &= (last_bytes ^ (last_bytes - 1)) & 0x7f7f7f7f;
    bytes -= (bytes & 0x7f007f00) >> 1;
    return (bytes & 0x3fff) | (bytes >> 16 << 14);
}

// Copies of the decoder's fields, which the compiler can keep in registers.
struct positions {
    const uint8_t *recents, *addresses, *sizes, *sites;
    uint8_t recent_count;
};

HOT_INLINE uint64_t take_address(struct chunk_decoder *decoder, struct positions *at,
                                 uint64_t *last_on_side) {
    uint8_t code = *at->recents++;
    uint64_t address;
    if (code == RECENT_MISS_ALIGNED)
        address = *last_on_side +
                  ((uint64_t)unzigzag(take_varint(&at->addresses)) << ALIGNED_DISTANCE_SHIFT);
    else if (code == RECENT_MISS_BYTES)
        address = *last_on_side + (uint64_t)unzigzag(take_varint(&at->addresses));
    else
        address = decoder->recents[(uint8_t)(at->recent_count - code)];
    return decoder->recents[at->recent_count++] = *last_on_side = address;
}

HOT_INLINE void take_task(struct chunk_decoder *decoder, struct positions *at,
                          struct event *event) {
    if (event->op == OP_TASK_LEAVE_LAST)
        event->op = OP_TASK_LEAVE;
    else
        decoder->last_task += (uint64_t)unzigzag(take_varint(&at->sizes));
    event->task = decoder->last_task;
    if (event->op != OP_TASK_OPEN)
        return;
    event->site = (uint32_t)take_varint(&at->sites);
    uint64_t parent = take_varint(&at->addresses);
    event->value =
        parent < FIRST_TASK ? parent : event->task + (uint64_t)unzigzag(parent - FIRST_TASK);
}

HOT_INLINE void take_fields(struct chunk_decoder *decoder, struct positions *at,
                            struct event *event) {
    uint32_t kind = event->op;
    if (__builtin_expect(kind & OP_POOL, 0)) {
        event->pool = (uint32_t)take_varint(&at->sites);
        kind &= OP_KIND_MASK;
        decoder->failed |= kind > OP_HIDDEN_ALLOC;
    }
    if (kind == OP_ALLOC || kind == OP_REALLOC_ALLOC) {
        event->address = take_address(decoder, at, &decoder->last_allocated);
        event->value = take_varint(&at->sizes);
        event->site = (uint32_t)take_varint(&at->sites);
    } else if (kind == OP_FREE || kind == OP_REALLOC_FREE) {
        event->address = take_address(decoder, at, &decoder->last_freed);
        event->site = (uint32_t)take_varint(&at->sites);
    } else if (kind == OP_SPAN_BEGIN) {
        event->site = (uint32_t)take_varint(&at->sites);
    } else if (kind == OP_HIDDEN_ALLOC) {
        event->address = take_address(decoder, at, &decoder->last_allocated);
    } else if (kind == OP_COUNT) {
        event->site = (uint32_t)take_varint(&at->sites);
        event->value = take_varint(&at->sizes);
    } else if (kind == OP_RECORD) {
        event->site = cursor_varint32(&decoder->columns[COLUMN_RECORDS]);
        struct byte_range payload = cursor_text(&decoder->columns[COLUMN_RECORDS]);
        event->payload = payload.bytes;
        event->value = payload.size;
    } else if (is_task_op(kind)) {
        take_task(decoder, at, event);
    } else if (kind != OP_SPAN_END) {
        decoder->failed = true;
    }
}

static void decode_fields(struct chunk_decoder *restrict decoder, const uint8_t *ops,
                          struct event *restrict events, size_t count) {
    struct cursor *columns = decoder->columns;
    struct positions at = {columns[COLUMN_RECENTS].at, columns[COLUMN_ADDRESSES].at,
                           columns[COLUMN_SIZES].at, columns[COLUMN_SITES].at,
                           decoder->recent_count};
    for (struct event *event = events; event < events + count; event++) {
        event->op = *ops++ & ~(uint32_t)(OP_TIMED | OP_ROUNDED);
        take_fields(decoder, &at, event);
    }
    columns[COLUMN_RECENTS].at = at.recents;
    columns[COLUMN_ADDRESSES].at = at.addresses;
    columns[COLUMN_SIZES].at = at.sizes;
    columns[COLUMN_SITES].at = at.sites;
    decoder->recent_count = at.recent_count;
}

// For events among which there is no step.
static void decode_times(struct chunk_decoder *restrict decoder, const uint8_t *ops,
                         struct event *restrict events, size_t count) {
    const struct trace *restrict trace = decoder->trace;
    const uint8_t *times = decoder->columns[COLUMN_TIMES].at;
    uint64_t ticks = decoder->ticks;
    uint64_t time_ns = trace_time_ns(trace, ticks);
    for (size_t i = 0; i < count; i++) {
        if (ops[i] & OP_TIMED) {
            uint64_t elapsed = take_varint(&times);
            unsigned shift = ops[i] & OP_ROUNDED && elapsed ? GRAIN_SHIFT : 0;
            ticks = ((ticks >> shift) + elapsed) << shift;
            time_ns = trace_time_ns(trace, ticks);
        }
        events[i].time_ns = time_ns;
    }
    decoder->columns[COLUMN_TIMES].at = times;
    decoder->ticks = ticks;
}

size_t chunk_decode(struct chunk_decoder *decoder, struct event events[BATCH_EVENTS]) {
    if (decoder->failed)
        return 0;
    size_t left = cursor_left(&decoder->columns[COLUMN_OPS]);
    size_t count = left < BATCH_EVENTS ? left : BATCH_EVENTS;
    const uint8_t *ops = cursor_bytes(&decoder->columns[COLUMN_OPS], count).bytes;
    decode_fields(decoder, ops, events, count);
    for (size_t done = 0; done < count;) {
        while (decoder->events_before_step == 0) {
            decoder->ticks += decoder->step_ticks;
            read_step(decoder);
        }
        size_t run = count - done;
        if (run > decoder->events_before_step)
            run = decoder->events_before_step;
        decode_times(decoder, ops + done, events + done, run);
        decoder->events_before_step -= run;
        done += run;
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        decoder->failed |= decoder->columns[column].at > decoder->columns[column].end;
    decoder->failed |= decoder->columns[COLUMN_RECORDS].failed;
    return decoder->failed ? 0 : count;
}
