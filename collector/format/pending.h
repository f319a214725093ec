// The pending file, NAME.pending: the chunks that threads are still filling, in memory shared with
// the file so that a kill does not lose them. docs/internals/format.md is the specification.
//
//   | pending_header, in PENDING_HEADER_BYTES | slot 0 | slot 1 | ...
//
// Writers hold an open-file-description read lock on byte 0 for as long as they live.
#ifndef SPANTRACE_FORMAT_PENDING_H
#define SPANTRACE_FORMAT_PENDING_H

#include "collector/format/container.h"
#include "collector/format/events.h"

#define PENDING_SUFFIX ".pending"
#define PENDING_SIGNATURE "SPANPEND"

enum { PENDING_HEADER_BYTES = 256 << 10, SLOT_BYTES = 256 << 10, MAX_SLOTS = 10000 };

struct slot_owner {
    uint64_t process; // 0 when the slot is free
    uint32_t pid;     // 0 while the slot changes hands
    uint32_t exiting;
    uint64_t pid_namespace;
};

enum attachment_state { NOT_ATTACHED, ATTACHED, DETACHED };

// From 1.3.
struct pending_tail {
    uint64_t trace_device; // these two tell the trace from a copy of it
    uint64_t trace_inode;
    uint64_t ring_position; // see ring.h
    uint32_t attachment;    // enum attachment_state
};

struct pending_header {
    char signature[8];
    uint64_t trace_id;
    struct loss_mark loss; // zero, or the loss of a process that could not reach the trace
    uint32_t removal;      // between writers: whether the last one is removing this file
    uint32_t slot_count;   // the file may end before the slots that were never used
    struct slot_owner owners[MAX_SLOTS];
    struct pending_tail tail;
};

_Static_assert(sizeof(struct pending_header) <= PENDING_HEADER_BYTES, "the header must fit");

// The start of a slot. Storing length[COLUMN_OPS] commits an event, so other columns may hold a
// few bytes more than the events use. To start a chunk the writer zeroes length[COLUMN_OPS], raises
// `sequence`, then resets the rest. A reader takes `process` and `sequence`, length[COLUMN_OPS],
// everything else, and then the first two again: if they moved, the chunk is in the trace.
struct slot_chunk {
    uint64_t process;
    uint32_t stream;
    uint32_t sequence;
    uint64_t base_ticks;
    uint32_t thread;
    uint32_t tid;
    uint32_t length[COLUMN_COUNT];
};

// Where a column starts in a slot; that of COLUMN_COUNT is the slot's end.
static inline uint32_t slot_column_offset(enum column column) {
    // Not multiples of a page, so that columns that fill in step use different cache sets.
    static const uint32_t offsets[COLUMN_COUNT + 1] = {
        64, 30016, 65024, 73664, 103680, 147072, 181312, 232832, SLOT_BYTES,
    };
    return offsets[column];
}

static inline uint32_t slot_column_capacity(enum column column) {
    return slot_column_offset(column + 1) - slot_column_offset(column);
}

static inline uint64_t slot_file_offset(uint32_t slot) {
    return PENDING_HEADER_BYTES + (uint64_t)slot * SLOT_BYTES;
}

#endif
