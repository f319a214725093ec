// The steps of trace_open, for this folder alone. Each fills in its part of the trace and warns of
// what it finds wrong.
#ifndef ANALYZE_READ_OPENING_H
#define ANALYZE_READ_OPENING_H

#include "analyze/read/trace.h"
#include "collector/format/ticks.h"

#include <inttypes.h>

struct opening {
    struct trace *trace;
    uint64_t indexed_bytes;     // the end of the last sound entry
    uint64_t damaged_places;    // before that
    struct id_map running_keys; // processes that were seen alive
};

// False unless all of the bytes were there.
bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset);

// pending_file.c: copies the chunks that threads were filling, and notes whether any still runs.
void read_pending_file(struct trace *trace);
bool process_may_be_alive(const struct trace_process *process);

// entry_index.c: adds the entries from `indexed_bytes` to the file's present end.
void index_entries(struct opening *opening);

// clock.c
void fix_tick_rate(struct trace *trace);
void check_clock(struct trace *trace);

// chunk_index.c: adds the entries' chunks to the pending ones, and orders them all.
void index_chunks(struct trace *trace);

// process_table.c: builds the table anew, and gives each chunk its process.
void build_process_table(struct opening *opening);
void release_process_table(struct trace *trace);

// scans.c, once the process table is final
void index_scans(struct trace *trace);
void release_scans(struct trace *trace);

// trace_health.c
void check_trace_health(const struct opening *opening);

#endif
