// Encodes events into the columns of one chunk. Knows nothing of threads or files: it does not
// allocate, lock or make a system call. The caller keeps within writer_room.
#ifndef COLLECTOR_STREAM_WRITER_H
#define COLLECTOR_STREAM_WRITER_H

#include "collector/format/pending.h"
#include "collector/format/varint.h"
#include "collector/system/compiler.h"

enum {
    RECENT_HASH_BITS = 11,
    // Untimed events lag the clock by less than this: about 2 microseconds.
    STEP_MIN_TICKS = 4 << STEP_UNIT_SHIFT,
    // A hook may write this many events after the room was last looked at.
    EVENTS_PER_HOOK = 8,
    MAX_RECORD_BYTES = MAX_NAME_BYTES + 256,
};

enum address_side { SIDE_ALLOCATED, SIDE_FREED };

struct writer {
    struct slot_chunk *chunk;
    uint64_t ticks;
    uint64_t last_address[2];
    uint64_t last_task;
    uint32_t last_step_event;
    uint8_t recent_count; // modulo 256, as are the positions
    uint64_t recents[256];
    uint8_t recent_positions[1 << RECENT_HASH_BITS];
};

// Empties the chunk, which continues from `writer->ticks`.
void writer_start_chunk(struct writer *writer, uint32_t stream, uint32_t sequence, uint32_t thread,
                        uint32_t tid);
// How many more events surely fit, besides one hook's. 0 means that the chunk is full.
uint32_t writer_room(const struct writer *writer);
// Whether a record of the largest size fits, with one hook's events after it.
bool writer_fits_record(const struct writer *writer);

// The payload goes to writer_record_start, and ends at `end`.
uint8_t *writer_record_start(struct writer *writer);
void writer_put_record(struct writer *writer, enum record_kind kind, const uint8_t *end);

ALWAYS_INLINE uint8_t *writer_column_end(const struct writer *writer, enum column column) {
    return (uint8_t *)writer->chunk + slot_column_offset(column) + writer->chunk->length[column];
}

ALWAYS_INLINE uint32_t writer_event_count(const struct writer *writer) {
    return writer->chunk->length[COLUMN_OPS];
}

// Ids, sizes and times follow the program's path, so the branches on their length are predicted.
ALWAYS_INLINE void writer_put(struct writer *writer, enum column column, uint64_t value) {
    struct slot_chunk *chunk = writer->chunk;
    uint32_t length = chunk->length[column];
    uint8_t *out = (uint8_t *)chunk + slot_column_offset(column) + length;
    if (likely(value < 0x80)) {
        *out = (uint8_t)value;
        length++;
    } else {
        length += store_varint(out, value);
    }
    chunk->length[column] = length;
}

ALWAYS_INLINE void writer_put_address(struct writer *writer, uint64_t address,
                                      enum address_side side) {
    struct slot_chunk *chunk = writer->chunk;
    uint8_t *position = &writer->recent_positions[hash_to_bits(address, RECENT_HASH_BITS)];
    uint8_t count = writer->recent_count;
    uint8_t code = (uint8_t)(count - *position);
    if (writer->recents[*position] != address || (uint8_t)(code + 1) < 2) {
        int64_t distance = (int64_t)(address - writer->last_address[side]);
        code = RECENT_MISS_BYTES;
        if (likely(distance % (1 << ALIGNED_DISTANCE_SHIFT) == 0)) {
            code = RECENT_MISS_ALIGNED;
            distance >>= ALIGNED_DISTANCE_SHIFT;
        }
        uint32_t length = chunk->length[COLUMN_ADDRESSES];
        chunk->length[COLUMN_ADDRESSES] =
            length + store_varint(writer_column_end(writer, COLUMN_ADDRESSES), zigzag(distance));
    }
    writer->last_address[side] = address;
    writer->recents[count] = address;
    writer->recent_count = count + 1;
    *position = count;
    ((uint8_t *)chunk)[slot_column_offset(COLUMN_RECENTS) + chunk->length[COLUMN_RECENTS]++] = code;
}

ALWAYS_INLINE void writer_put_task(struct writer *writer, uint64_t task) {
    writer_put(writer, COLUMN_SIZES, zigzag((int64_t)(task - writer->last_task)));
    writer->last_task = task;
}

// For an OP_TIMED event. Time never falls within a stream.
ALWAYS_INLINE void writer_put_time(struct writer *writer, uint64_t ticks) {
    int64_t elapsed = (int64_t)(ticks - writer->ticks);
    elapsed = elapsed > 0 ? elapsed : 0;
    writer->ticks += (uint64_t)elapsed;
    writer_put(writer, COLUMN_TIMES, (uint64_t)elapsed);
}

// For an OP_TIMED | OP_ROUNDED event. All streams round to the same multiples, so two events may
// tie but never change places.
ALWAYS_INLINE void writer_put_rounded_time(struct writer *writer, uint64_t ticks) {
    int64_t grains = (int64_t)((ticks >> GRAIN_SHIFT) - (writer->ticks >> GRAIN_SHIFT));
    if (likely(grains > 0))
        writer->ticks = ticks >> GRAIN_SHIFT << GRAIN_SHIFT;
    writer_put(writer, COLUMN_TIMES, grains > 0 ? (uint64_t)grains : 0);
}

// For an untimed event, at least STEP_MIN_TICKS after the stream's time.
ALWAYS_INLINE void writer_put_step(struct writer *writer, uint64_t ticks) {
    // Whole multiples of the least step compress better, and lag no further.
    uint64_t units = ((ticks - writer->ticks) & -(uint64_t)STEP_MIN_TICKS) >> STEP_UNIT_SHIFT;
    uint32_t event = writer_event_count(writer);
    uint8_t *out = writer_column_end(writer, COLUMN_STEPS);
    uint32_t length = store_varint(out, event - writer->last_step_event);
    length += store_varint(out + length, units);
    // Readers look at a step before its event is committed, so it appears whole.
    __atomic_store_n(&writer->chunk->length[COLUMN_STEPS],
                     writer->chunk->length[COLUMN_STEPS] + length, __ATOMIC_RELEASE);
    writer->last_step_event = event;
    writer->ticks += units << STEP_UNIT_SHIFT;
}

// Makes the event exist. Pairs with the loads in chunk_append, and with the analyzer's reads.
ALWAYS_INLINE void writer_commit(struct writer *writer, unsigned op) {
    struct slot_chunk *chunk = writer->chunk;
    uint32_t count = chunk->length[COLUMN_OPS];
    ((uint8_t *)chunk)[slot_column_offset(COLUMN_OPS) + count] = (uint8_t)op;
    __atomic_store_n(&chunk->length[COLUMN_OPS], count + 1, __ATOMIC_RELEASE);
}

#endif
