#include "collector/stream/writer.h"

// A record's kind takes one byte, and its length one or two. Most payloads need not be moved.
enum { RECORD_PREFIX_BYTES = 3, SHORT_PREFIX_BYTES = 2 };
_Static_assert(MAX_RECORD_BYTES < 1 << 14, "a record's length must fit two bytes");

void writer_start_chunk(struct writer *writer, uint32_t stream, uint32_t sequence, uint32_t thread,
                        uint32_t tid) {
    struct slot_chunk *chunk = writer->chunk;
    // The order that readers of a slot rely on: see struct slot_chunk.
    __atomic_store_n(&chunk->length[COLUMN_OPS], 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&chunk->stream, stream, __ATOMIC_SEQ_CST);
    __atomic_store_n(&chunk->sequence, sequence, __ATOMIC_SEQ_CST);
    atomic_thread_fence(memory_order_release);
    memset(chunk->length, 0, sizeof chunk->length);
    chunk->base_ticks = writer->ticks;
    chunk->thread = thread;
    chunk->tid = tid;
    writer->last_address[SIDE_ALLOCATED] = writer->last_address[SIDE_FREED] = 0;
    writer->last_task = 0;
    writer->last_step_event = 0;
    memset(writer->recents, 0, sizeof writer->recents);
}

static uint32_t free_bytes(const struct writer *writer, enum column column) {
    return slot_column_capacity(column) - writer->chunk->length[column];
}

bool writer_fits_record(const struct writer *writer) {
    return free_bytes(writer, COLUMN_RECORDS) >= RECORD_PREFIX_BYTES + MAX_RECORD_BYTES &&
           free_bytes(writer, COLUMN_OPS) > EVENTS_PER_HOOK;
}

uint32_t writer_room(const struct writer *writer) {
    // As powers of two, the most that one event can take of each column.
    static const uint8_t worst_shift[COLUMN_RECORDS] = {0, 4, 4, 0, 4, 4, 4};
    uint32_t room = UINT32_MAX;
    for (enum column column = 0; column < COLUMN_RECORDS; column++) {
        uint32_t events = free_bytes(writer, column) >> worst_shift[column];
        room = events < room ? events : room;
    }
    return room > 4 * EVENTS_PER_HOOK ? room - 2 * EVENTS_PER_HOOK : 0;
}

uint8_t *writer_record_start(struct writer *writer) {
    return writer_column_end(writer, COLUMN_RECORDS) + SHORT_PREFIX_BYTES;
}

void writer_put_record(struct writer *writer, enum record_kind kind, const uint8_t *end) {
    const uint8_t *payload = writer_record_start(writer);
    size_t size = (size_t)(end - payload);
    uint8_t *start = writer_column_end(writer, COLUMN_RECORDS);
    if (size >= 1 << 7)
        memmove(start + RECORD_PREFIX_BYTES, payload, size);
    uint8_t *out = put_varint(put_varint(start, kind), size);
    writer->chunk->length[COLUMN_RECORDS] += (uint32_t)(out + size - start);
}
