// Turns the columns of a decompressed chunk into events. Ids are still the stream's own.
#ifndef ANALYZE_READ_CHUNK_DECODER_H
#define ANALYZE_READ_CHUNK_DECODER_H

#include "analyze/read/cursor.h"
#include "analyze/read/trace.h"
#include "collector/format/events.h"

enum { BATCH_EVENTS = 64 };

struct event {
    uint64_t time_ns;
    union {
        uint64_t address;
        uint64_t task;
        const uint8_t *payload; // of a record, inside the chunk
    };
    uint64_t value; // a block's size, a counter's zigzagged delta, a payload's length or a parent
    uint32_t site;  // the id of a stack, a frame or a name, or a record's kind
    uint32_t pool;  // with OP_POOL, the id of its name
    uint32_t op;    // enum op, without OP_TIMED and OP_ROUNDED, and never OP_TASK_LEAVE_LAST
};

static inline bool is_task_op(uint32_t op) {
    return op >= OP_TASK_OPEN && op <= OP_TASK_LEAVE_LAST;
}

struct chunk_decoder {
    const struct trace *trace;
    uint32_t thread; // at the chunk's start
    uint32_t tid;
    bool failed;

    struct cursor columns[COLUMN_COUNT];
    uint64_t ticks;
    uint64_t events_before_step;
    uint64_t step_ticks;
    uint64_t last_allocated;
    uint64_t last_freed;
    uint64_t last_task;
    uint8_t recent_count; // it wraps, as the ring does
    uint64_t recents[256];
};

// `plain` is from trace_chunk_unpack, and must outlive the events.
void chunk_decoder_start(struct chunk_decoder *decoder, const struct trace *trace,
                         const struct trace_chunk *chunk, const uint8_t *plain);
// The number of events. 0 at the end, and once the chunk has `failed` to make sense.
size_t chunk_decode(struct chunk_decoder *decoder, struct event events[BATCH_EVENTS]);

#endif
