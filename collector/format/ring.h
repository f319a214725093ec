// SPANTRACE_KEEP makes the trace a ring: a file of a fixed size, whose segments are filled in turn.
// docs/internals/format.md is the specification.
//
//   | header, in RING_START_BYTES | segment 0 | segment 1 | ...
//
// Each filling of a segment is a generation. Writers take room by changing the position in the
// pending file's header, so none waits for another.
#ifndef SPANTRACE_FORMAT_RING_H
#define SPANTRACE_FORMAT_RING_H

#include "collector/format/pending.h"

#include <stdbool.h>

enum {
    RING_START_BYTES = 8192,
    // A segment is one skippable frame, so the file is valid zstd whatever is being overwritten.
    SEGMENT_MAGIC = 0x184D2A55,
    // Above these bits of an entry's kind is its generation, by which stale entries are told.
    ENTRY_KIND_BITS = 8,
    GENERATION_MASK = (1 << (32 - ENTRY_KIND_BITS)) - 1,
    MAX_SEGMENTS = 1 << 16,
    MAX_SEGMENT_BYTES = 1 << 30,
    RING_SCAN_SHARE = 4, // a scan may take so much of the ring
};

#define MIN_KEEP_BYTES (UINT64_C(2) << 20)
#define MAX_KEEP_BYTES ((uint64_t)MAX_SEGMENTS * MAX_SEGMENT_BYTES)

// The trace and the pending file together stay within `keep_bytes`.
static inline struct ring_layout ring_layout_for(uint64_t keep_bytes) {
    enum { USUAL_SEGMENTS = 16, AMPLE_SLOTS = 256, ALIGNMENT = 4096 };
    enum { MIN_SEGMENT_BYTES = SLOT_BYTES + SLOT_BYTES / 8 }; // for a chunk that does not compress
    uint64_t slots = keep_bytes / 4 / SLOT_BYTES;
    slots = slots < AMPLE_SLOTS ? slots : AMPLE_SLOTS + (slots - AMPLE_SLOTS) / 4;
    slots = slots < MAX_SLOTS ? slots : MAX_SLOTS;
    uint64_t ring_bytes = keep_bytes - slot_file_offset((uint32_t)slots) - 2 * RING_START_BYTES;
    uint64_t count = ring_bytes / MIN_SEGMENT_BYTES;
    count = count < USUAL_SEGMENTS ? count : USUAL_SEGMENTS + ring_bytes / MAX_SEGMENT_BYTES;
    count = count < MAX_SEGMENTS ? count : MAX_SEGMENTS;
    return (struct ring_layout){(uint32_t)(ring_bytes / count / ALIGNMENT * ALIGNMENT),
                                (uint32_t)count, (uint32_t)slots};
}

// That of `segment_count` is the file's size.
static inline uint64_t segment_offset(const struct ring_layout *ring, uint32_t segment) {
    return RING_START_BYTES + (uint64_t)segment * ring->segment_bytes;
}

static inline uint64_t ring_scan_room_bytes(const struct ring_layout *ring) {
    return (uint64_t)ring->segment_count * ring->segment_bytes / RING_SCAN_SHARE;
}

// A position is a generation, and below it the bytes of entries in that one's segment.
static inline uint32_t ring_generation(const uint64_t *position) {
    return (uint32_t)(__atomic_load_n(position, __ATOMIC_ACQUIRE) >> 32);
}

struct ring_place {
    uint64_t offset;   // in the file; 0 for no place
    uint32_t kind_tag; // to be added to the entry's kind
};

struct ring_claim {
    struct ring_place entry; // none if no segment can hold it
    struct ring_place end;   // for the ENTRY_SEGMENT_END of a segment that was too full
};

static inline struct ring_place ring_place_at(const struct ring_layout *ring, uint64_t position) {
    uint32_t generation = (uint32_t)(position >> 32);
    return (struct ring_place){segment_offset(ring, generation % ring->segment_count) +
                                   SKIPPABLE_PREFIX_BYTES + (uint32_t)position,
                               generation << ENTRY_KIND_BITS};
}

static inline struct ring_claim ring_claim(const struct ring_layout *ring, uint64_t *position,
                                           uint64_t size_bytes) {
    uint64_t room = ring->segment_bytes - SKIPPABLE_PREFIX_BYTES - sizeof(struct entry_envelope);
    if (size_bytes > room)
        return (struct ring_claim){0};
    uint64_t seen = __atomic_load_n(position, __ATOMIC_SEQ_CST), start = 0;
    do
        start = (uint32_t)seen + size_bytes <= room ? seen : ((seen >> 32) + 1) << 32;
    while (!__atomic_compare_exchange_n(position, &seen, start + size_bytes, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    return (struct ring_claim){ring_place_at(ring, start), start == seen || (uint32_t)seen > room
                                                               ? (struct ring_place){0}
                                                               : ring_place_at(ring, seen)};
}

static inline struct entry_envelope segment_end(struct ring_place place, struct clock_pair now) {
    struct entry_envelope end = {.kind = ENTRY_SEGMENT_END | place.kind_tag, .written = now};
    entry_finish(&end, NULL, 0);
    return end;
}

#endif
