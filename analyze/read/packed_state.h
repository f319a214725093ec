// A packed trace has no pending file, no running writer and no torn bytes, yet it must read as the
// original did. So the frame of its first entry keeps what opening the original found:
//
//   | flags | entry count | snapshot ticks | running count | running keys | warnings, to the end |
#ifndef ANALYZE_READ_PACKED_STATE_H
#define ANALYZE_READ_PACKED_STATE_H

#include "analyze/read/trace.h"

// `entry_count` is that of the packed file. The caller frees the result.
uint8_t *packed_state_encode(const struct trace *trace, uint64_t entry_count, size_t *plain_bytes);

struct opening;

// Two steps of trace_open, which do nothing to a trace that is not packed. The first follows the
// indexing of entries, and the second comes last.
void packed_state_restore(struct opening *opening);
void packed_state_restore_health(const struct opening *opening);

#endif
