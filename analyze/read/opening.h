// The steps of trace_open, for this folder alone. Each fills in its part of the trace and warns of
// what it finds wrong.
#ifndef ANALYZE_READ_OPENING_H
#define ANALYZE_READ_OPENING_H

#include "analyze/read/trace.h"
#include "collector/format/ticks.h"

#include <inttypes.h>

struct keyframe {
    uint64_t ticks;
    uint64_t stream_key;
    uint64_t earlier_stream_key; // 0 if it goes on from none
    uint32_t generation;
};

enum chunk_verdict { CHUNK_SOUND, CHUNK_MALFORMED, CHUNK_TOO_LARGE, CHUNK_VERDICT_COUNT };

struct opening {
    struct trace *trace;
    uint64_t indexed_bytes;     // the end of the last sound entry
    uint64_t damaged_places;    // before that
    struct id_map running_keys; // processes that were seen alive
    int pending_fd;             // or -1
    uint32_t oldest_generation; // of a ring that has dropped earlier ones
    bool has_dropped_entries;
    int ring_fd;               // of a ring that the trace reads a copy of; or -1
    uint32_t first_copied;     // the generation in that copy's segment 0
    uint64_t unsettled_offset; // in the copy: where an entry may yet appear
    size_t known_entry_count;  // from before the latest trace_refresh
    uint64_t chunk_verdicts[CHUNK_VERDICT_COUNT];
    ARRAY(struct keyframe) keyframes;
    struct id_map skipped_streams; // that a window does not need
    struct health file_health;     // what was found before the processes were looked at
};

static inline uint64_t stream_key(uint64_t process_key, uint64_t stream) {
    return process_key + (stream + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline bool is_ring(const struct trace *trace) {
    return trace->header.major == RING_MAJOR;
}

// trace.c: all that follows the search for entries.
void interpret_entries(struct opening *opening);
bool find_entries(struct opening *opening, struct error *error);

// pending_file.c: copies the chunks that threads were filling, and notes whether any still runs.
void read_pending_file(struct opening *opening);
uint64_t read_ring_position(const struct opening *opening);
void find_slot_owners(struct opening *opening);
bool process_may_be_alive(const struct trace_process *process);

// entry_index.c: adds the entries from `indexed_bytes` to the file's present end.
void index_entries(struct opening *opening);
// The same up to `end`, for the entries of one generation of a ring.
void index_generation(struct opening *opening, uint64_t end, uint32_t generation);
// That of the first entry in the range, or NO_ID.
uint32_t find_generation(struct trace *trace, uint64_t start, uint64_t end);

// ring.c: adds the entries that a ring still has, oldest first.
bool index_ring(struct opening *opening, struct error *error);
// Those from `indexed_bytes` of its copy on. False if they are lost, or the copy has two laps.
bool index_ring_news(struct opening *opening);

// late_start.c
// Lists the keyframes, finds out where the trace starts, and drops the entries that are of no use
// without what a ring has dropped.
void find_start(struct opening *opening);
// Drops the chunks whose stream has lost its keyframe in that way, or is outside the window.
void drop_unread_streams(struct opening *opening);
// With the process table of the whole trace: drops those that a window does not need.
void drop_chunks_outside_window(struct opening *opening);
// Likewise: takes those for running that vanished only after this time.
void note_vanished_after(struct opening *opening, uint64_t time_ns);
// With the final table.
void mark_late_processes(struct opening *opening);

// clock.c
void fix_tick_rate(struct trace *trace);
void check_clock(struct trace *trace);

// chunk_index.c: adds the entries' chunks to the pending ones, and orders them all.
void index_chunks(struct opening *opening);
// Keeps the chunks for which `is_kept` holds.
void filter_chunks(struct trace *trace,
                   bool (*is_kept)(const struct trace_chunk *chunk, const void *context),
                   const void *context);

// process_table.c: builds the table anew, and gives each chunk its process.
void build_process_table(struct opening *opening);
void release_process_table(struct trace *trace);

// scans.c, once the process table is final: builds the list anew, in the same array if they fit.
void index_scans(struct trace *trace);
void release_scans(struct trace *trace);

// trace_health.c
void check_file_health(const struct opening *opening);
void check_trace_health(const struct opening *opening);

#endif
